//! Python modules that the project's code imports but git ignores, as when `data/` in `.gitignore` hides `pkg/data/`.
//! They are there for a run on this machine, and missing in every container.

use std::cell::RefCell;
use std::collections::BTreeSet;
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
    let seen: BTreeSet<PathBuf> = seen.take().into_iter().collect();
    let was_entered = |path: &Path| beneath(&seen, path).nth(1).is_some();
    let mut ignored: Vec<&PathBuf> = seen.iter().filter(|path| !kept.contains(*path) && !was_entered(path)).collect();
    if ignored.is_empty() {
        return;
    }
    let imports: BTreeSet<PathBuf> = kept.iter().flat_map(|file| imports_of(root, file)).collect();
    ignored.retain(|path| is_imported(root, path, &imports));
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

/// Returns `start`, if it is among `paths`, and those that lie beneath it.
fn beneath<'a>(paths: &'a BTreeSet<PathBuf>, start: &'a Path) -> impl Iterator<Item = &'a PathBuf> {
    paths.range(start.to_owned()..).take_while(move |path| path.starts_with(start))
}

/// Returns whether an import leads to Python code at or beneath `path`. Any folder above it may be on Python's path.
fn is_imported(root: &Path, path: &Path, imports: &BTreeSet<PathBuf>) -> bool {
    let module = if is_python(path) { path.with_extension("") } else { path.to_owned() };
    module.ancestors().skip(1).any(|folder| {
        beneath(imports, module.strip_prefix(folder).unwrap_or(&module)).any(|import| {
            let whole = folder.join(import);
            let mut inner = whole.ancestors().take_while(|inner| *inner != module).map(|inner| root.join(inner));
            is_module(&root.join(path)) || inner.any(|inner| inner.with_extension("py").is_file() || is_module(&inner))
        })
    })
}

/// Returns each name that the file imports as a path, such as `a/b/c` for `from a.b import c`.
fn imports_of(root: &Path, file: &Path) -> Vec<PathBuf> {
    let (bytes, mut imports) = (start_of(&root.join(file), MOST_BYTES), Vec::new());
    let (mut package, mut is_open) = (PathBuf::new(), false);
    for line in String::from_utf8_lossy(&bytes).lines() {
        let mut names = line.split('#').next().unwrap_or_default().trim();
        if let Some(rest) = names.strip_prefix("import ") {
            (package, names) = (PathBuf::new(), rest);
        } else if let Some((from, rest)) = names.strip_prefix("from ").and_then(|rest| rest.split_once(" import")) {
            let dots = from.trim().chars().take_while(|c| *c == '.').count();
            let start = file.ancestors().nth(dots).filter(|_| dots > 0).unwrap_or(Path::new(""));
            (package, names) = (start.join(from.trim()[dots..].replace('.', "/")), rest);
        } else if !is_open {
            continue;
        }
        is_open = (is_open || names.contains('(')) && !names.contains(')');
        let words = names.split([',', '(', ')', ';']).filter_map(|item| item.split_whitespace().next());
        imports.extend(words.map(|name| package.join(name.replace('.', "/"))));
    }
    imports
}
