//! The project around a sweep file in; its root, its git facts, a snapshot of its code and its image out.

mod build;
mod build_inputs;
mod cache;
mod dockerignore;
mod engine;
mod files;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod git;
mod home;
mod pattern;
mod root;
mod secrets;
mod snapshot;

pub use build::Builder;
pub use build_inputs::{build_fingerprint, check_build_context};
pub use cache::Cache;
pub use engine::engine;
pub use files::REPORT_START;
pub use git::{Repository, uncommitted};
pub use home::{expand_home, make_private_folder};
pub use root::{check_workdir, folder_of, root, work_tree};
pub use secrets::{SecretValues, secret_files};
pub use snapshot::{Archive, Snapshot};
