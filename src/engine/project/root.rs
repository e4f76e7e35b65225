//! Finds the project's root folder.

use std::path::{Path, PathBuf};

use crate::model::error::{Diagnostic, Result};
use crate::planner::spec::{Code, CodeSource};

const SYSTEM_FOLDERS: [&str; 6] = ["/dev", "/etc", "/private/etc", "/proc", "/run", "/sys"];

/// Returns `code.root` or `code.root_name`, else the git work tree around the sweep file's `folder`, else that folder.
pub fn root(folder: &Path, code: &Code) -> Result<PathBuf, Diagnostic> {
    let (root, span) = match (&code.root, &code.root_name) {
        (None, None) => (work_tree(folder).unwrap_or(folder).to_owned(), code.span.as_ref()),
        (Some(path), _) => {
            let root = Path::new(".").join(&path.value).canonicalize().ok().filter(|root| root.is_dir());
            let error = Diagnostic::error(format!("`{}` is not a folder", path.display())).at(&path.span);
            (root.ok_or_else(|| error.hint("`code.root` is relative to the file that names it"))?, Some(&path.span))
        }
        (None, Some(name)) => {
            let root = folder.ancestors().find(|folder| folder.file_name().is_some_and(|own| own == name.as_str()));
            let error = Diagnostic::error(format!("no folder around {} is called `{}`", folder.display(), name.value));
            (root.ok_or_else(|| error.at(&name.span).hint("`code.root` takes a path"))?.to_owned(), Some(&name.span))
        }
    };
    if code.source == CodeSource::Snapshot && may_hold_secrets(&root, folder) {
        return Err(Diagnostic::error(format!("`{}` is no place to take a snapshot of", root.display()))
            .at(span)
            .hint("name the project's own folder in `code.root`: not your home, a hidden folder or the system's"));
    }
    Ok(root)
}

pub fn work_tree(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| folder.join(".git").exists())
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
    let is_private = |folder: &Path| {
        folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
            || SYSTEM_FOLDERS.iter().any(|system| folder == Path::new(system))
    };
    root != sweep_folder && (home.is_some_and(|home| home.starts_with(root)) || entered.any(is_private))
}

/// Returns the sweep file's folder, or the working directory for a sweep that is piped in.
pub fn folder_of(sweep_file: &Path) -> PathBuf {
    let parent = sweep_file.parent().filter(|_| sweep_file.is_file() && !sweep_file.starts_with("/dev"));
    let folder = Path::new(".").join(parent.unwrap_or(Path::new("")));
    folder.canonicalize().unwrap_or(folder)
}
