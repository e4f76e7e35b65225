//! The project around a sweep file: its root, its git facts, a snapshot of its code, its image and its secrets.

mod build;
mod build_inputs;
mod cache;
mod code_files;
mod commits;
mod dockerignore;
mod files;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod git;
mod ignored_modules;
mod pattern;
mod root;
mod secrets;
mod snapshot;

pub use build::Builder;
pub use build_inputs::BuildInputs;
pub use cache::Cache;
pub use code_files::CodeFiles;
pub use commits::{LocalCommit, check_out};
pub use files::{COPY_MARK, REPORT_START};
pub use git::{Repository, uncommitted};
pub use ignored_modules::warn_of_ignored_modules;
pub use pattern::Pattern;
pub use root::{check_workdir, folder_of, root, work_tree};
pub use secrets::{read_secrets, secret_files};
pub use snapshot::{Archive, Snapshot};
