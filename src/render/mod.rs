//! A launch in; what a target needs out: the runner with its input, Kubernetes manifests, and CustomJobs.

pub mod kubernetes;
mod recipe;
mod script;
mod template;
pub mod vertex;

use recipe::pack_recipe;
pub use recipe::unpack_recipe;
pub use script::{Host, Script, attach_command, runner};

/// Compresses the same bytes to the same bytes: no name and no time is stored.
pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    use std::io::Write;
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(4));
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("writing to memory cannot fail")
}
