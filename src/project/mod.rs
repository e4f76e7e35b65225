//! The project around a sweep file in; its root, its git facts and a snapshot of its code out.

mod git;
mod snapshot;

use std::path::{Path, PathBuf};

pub use git::git_facts;
pub use snapshot::Snapshot;

use crate::error::Diagnostic;
use crate::spec::Code;

/// `code.root`, else the git work tree around the sweep file, else its folder.
pub fn root(sweep_file: &Path, code: &Code) -> Result<PathBuf, Diagnostic> {
    if let Some(root) = &code.root {
        return Path::new(".").join(&root.value).canonicalize().ok().filter(|root| root.is_dir()).ok_or_else(|| {
            let error = Diagnostic::error(format!("`{}` is not a folder", root.display())).at(&root.span);
            error.hint("`code.root` is relative to the file that names it")
        });
    }
    let folder = folder_of(sweep_file);
    Ok(folder.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&folder).to_owned())
}

/// For a sweep that is piped in, the working directory.
pub fn folder_of(sweep_file: &Path) -> PathBuf {
    let parent = sweep_file.parent().filter(|_| sweep_file.is_file() && !sweep_file.starts_with("/dev"));
    let folder = Path::new(".").join(parent.unwrap_or(Path::new("")));
    folder.canonicalize().unwrap_or(folder)
}
