//! The project around a sweep file in; its root, its git facts and a snapshot of its code out.

mod engine;
mod git;
mod home;
mod secrets;
mod snapshot;

use std::path::{Path, PathBuf};

pub use engine::engine;
pub use git::git_facts;
pub use home::{expand_home, make_private_folder};
pub use secrets::SecretValues;
pub use snapshot::Snapshot;

use crate::error::Diagnostic;
use crate::spec::{Code, CodeSource};

/// `code.root`, else the git work tree around the sweep file, else its folder.
pub fn root(sweep_file: &Path, code: &Code) -> Result<PathBuf, Diagnostic> {
    let folder = folder_of(sweep_file);
    let Some(named) = &code.root else {
        return Ok(folder.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&folder).to_owned());
    };
    let refuse = |why: &str| Diagnostic::error(format!("`{}` {why}", named.display())).at(&named.span);
    let root = Path::new(".").join(&named.value).canonicalize().ok().filter(|root| root.is_dir());
    let root =
        root.ok_or_else(|| refuse("is not a folder").hint("`code.root` is relative to the file that names it"))?;
    if code.source == CodeSource::Snapshot && may_hold_secrets(&root, &folder) {
        return Err(refuse("is no place to take a snapshot of")
            .hint("name the project's own folder, not the home directory or a hidden one"));
    }
    Ok(root)
}

/// Refuses a `code.workdir` that this machine's copy of the project lacks.
pub fn check_workdir(root: &Path, code: &Code) -> Result<(), Diagnostic> {
    let Some(workdir) = code.workdir.as_ref().filter(|workdir| !root.join(&workdir.value).is_dir()) else {
        return Ok(());
    };
    let error = Diagnostic::error(format!("there is no folder `{}` in {}", workdir.value, root.display()));
    Err(error.at(&workdir.span).hint("`code.workdir` is relative to the project root"))
}

/// A stranger's sweep file must not be able to put the user's own settings in a ConfigMap or a dry run.
fn may_hold_secrets(root: &Path, sweep_folder: &Path) -> bool {
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    let mut entered = root.ancestors().take_while(|folder| !sweep_folder.starts_with(folder));
    let is_hidden = |folder: &Path| folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    root != sweep_folder && (home.is_some_and(|home| home.starts_with(root)) || entered.any(is_hidden))
}

/// For a sweep that is piped in, the working directory.
pub fn folder_of(sweep_file: &Path) -> PathBuf {
    let parent = sweep_file.parent().filter(|_| sweep_file.is_file() && !sweep_file.starts_with("/dev"));
    let folder = Path::new(".").join(parent.unwrap_or(Path::new("")));
    folder.canonicalize().unwrap_or(folder)
}
