//! Python modules that the project's code imports but git ignores, as when `data/` in `.gitignore` hides `pkg/data/`.
//! They are there for a run on this machine, and missing in every container.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::files::{files, start_of};
use super::pattern::Pattern;
use crate::model::error::{Diagnostic, Diagnostics};
use crate::planner::spec::Code;

/// How much of a file is searched for imports, and how many entries of a folder for a Python file.
const MOST_BYTES: u64 = 1 << 20;
const MOST_ENTRIES: usize = 2000;

pub fn warn_of_ignored_modules(root: &Path, code: &Code, diagnostics: &mut Diagnostics) {
    let include: Vec<Pattern> = code.include.iter().flat_map(Pattern::new).collect();
    let exclude: Vec<Pattern> = code.exclude.iter().flat_map(Pattern::new).collect();
    // The walk asks about each path before it applies git's rules, so what it asks about and does not return is ignored.
    let seen = RefCell::new(Vec::new());
    let is_wanted = |path: &Path, is_folder: bool| {
        let is_wanted = (is_folder || is_python(path))
            && (include.is_empty() || include.iter().any(|pattern| pattern.may_reach(path)))
            && !exclude.iter().any(|pattern| pattern.covers(path));
        if is_wanted {
            seen.borrow_mut().push(path.to_owned());
        }
        is_wanted
    };
    let kept: BTreeSet<PathBuf> = files(root, &is_wanted).into_iter().flatten().collect();
    let holds_kept = |path: &PathBuf| kept.range(path.clone()..).next().is_some_and(|file| file.starts_with(path));
    let mut ignored = seen.take();
    ignored.retain(|path| !holds_kept(path) && is_module(&root.join(path)));
    if ignored.is_empty() {
        return;
    }
    let imported: HashSet<String> = kept.iter().flat_map(|file| imported_words(&root.join(file))).collect();
    ignored.retain(|path| path.file_stem().is_some_and(|name| imported.contains(&*name.to_string_lossy())));
    for path in ignored.iter().take(10) {
        let path = path.display();
        diagnostics.push(
            Diagnostic::warning(format!("the code imports `{path}`, but git ignores it, so no container will have it"))
                .hint(format!("`git check-ignore -v {path}` shows the rule; `/data/` matches only at the top"))
                .hint("or add its files with `git add -f`; `code.exclude` silences this for a snapshot"),
        );
    }
}

fn is_python(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "py")
}

fn is_module(path: &Path) -> bool {
    let has_python_file =
        |entries: fs::ReadDir| entries.take(MOST_ENTRIES).flatten().any(|entry| is_python(&entry.path()));
    is_python(path) || fs::read_dir(path).is_ok_and(has_python_file)
}

/// Returns every name in the file's import statements.
fn imported_words(file: &Path) -> Vec<String> {
    let (bytes, mut words, mut is_open) = (start_of(file, MOST_BYTES), Vec::new(), false);
    for line in String::from_utf8_lossy(&bytes).lines() {
        let line = line.split('#').next().unwrap_or_default().trim();
        if is_open || line.starts_with("import ") || (line.starts_with("from ") && line.contains(" import")) {
            words.extend(line.split(|c: char| !c.is_alphanumeric() && c != '_').map(str::to_owned));
            is_open = (is_open || line.contains('(')) && !line.contains(')');
        }
    }
    words
}
