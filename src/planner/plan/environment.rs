//! The hash that tells whether a finished run is stale.

use sha2::{Digest, Sha256};

use crate::model::value::{Table, Value, write_canonical};
use crate::planner::spec::{Spec, Variant};

/// Returns, for each variant, a hash of what is recorded beside a run's id. It is stored, so it must never change.
/// `spec` must have been read with the stand-in for a launch id, which says nothing about what ran.
pub fn environment_hashes(spec: &Spec, uses_image: bool, snapshot: Option<&str>) -> Vec<u32> {
    let environment_hash = |variant: &Variant| {
        let text = |text: &str| Value::from(text);
        let image = variant.shape.image.as_deref().filter(|_| uses_image);
        let env: Table = variant.env.0.iter().map(|(name, value)| (name, value.written().into())).collect();
        let setup = variant.shape.setup.iter().map(|line| text(line)).collect();
        let optional = [image.map_or(Value::Null, text), snapshot.map_or(Value::Null, Value::from)];
        let always = [env.into(), setup, spec.args_as_written.clone()];
        let workdir = spec.code.workdir.as_ref().map(|workdir| text(workdir));
        let mut bytes = Vec::new();
        write_canonical(&mut bytes, &optional.into_iter().chain(always).chain(workdir).collect());
        let digest = Sha256::digest(bytes);
        u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]])
    };
    spec.variants.iter().map(environment_hash).collect()
}
