//! Files of the project that `command` names, and that its containers will not find.

use std::path::{Component, Path, PathBuf};

use itertools::Itertools;

use crate::engine::project::Snapshot;
use crate::model::error::{Diagnostic, Diagnostics};
use crate::planner::expr::Template;
use crate::planner::spec::Spec;

/// Checks the commands of runs that start in the project's code. Only a snapshot is known file by file.
pub fn check(spec: &Spec, root: &Path, snapshot: Option<&Snapshot>, diagnostics: &mut Diagnostics) {
    let words = spec.variants.iter().flat_map(|variant| {
        let has_setup = !variant.shape.setup.is_empty();
        let word = move |(position, text)| Word { text, is_program: position == 0, has_setup };
        variant.command.0.iter().enumerate().map(word)
    });
    let words = words.filter(|word| word.text.is_constant());
    let start = Path::new(spec.code.workdir.as_deref().map_or("", String::as_str));
    for word in words.unique_by(|word| (word.text.written(), word.is_program, word.has_setup)) {
        let found = match word.text.written().starts_with('/') {
            true => word.shadowed_in(root),
            false => snapshot.and_then(|snapshot| word.missing_from(snapshot, root, start)),
        };
        found.into_iter().for_each(|found| diagnostics.push(found.at(word.text.span())));
    }
}

struct Word<'a> {
    text: &'a Template,
    is_program: bool,
    /// `setup` may make any file.
    has_setup: bool,
}

impl Word<'_> {
    fn is_script(&self) -> bool {
        [".py", ".sh"].iter().any(|ending| self.text.written().ends_with(ending))
    }

    /// The project's code has a folder of its own, so `/app/train.py` stays the image's.
    fn shadowed_in(&self, root: &Path) -> Option<Diagnostic> {
        let text = Some(self.text.written()).filter(|_| self.is_script())?;
        let mut endings = text.match_indices('/').map(|(at, _)| text[at..].trim_start_matches('/'));
        let own = endings.find(|ending| root.join(ending).is_file())?;
        let warning = Diagnostic::warning(format!("`{text}` is the container's file, not the project's `{own}`"));
        Some(warning.hint("runs start in the project's code, so write a relative path"))
    }

    /// Returns an error if the run cannot do without the file. Any other file that is here may be one that the run writes.
    fn missing_from(&self, snapshot: &Snapshot, root: &Path, start: &Path) -> Option<Diagnostic> {
        let text = self.text.written();
        let path = beneath_root(&start.join(text));
        // A program without a slash is looked for on the PATH.
        if path.as_ref().is_some_and(|path| snapshot.contains(path)) || (self.is_program && !text.contains('/')) {
            return None;
        }
        let is_here = root.join(start).join(text).is_file();
        let is_needed = self.is_program || (is_here && self.is_script());
        let found = if is_needed && !self.has_setup {
            Diagnostic::error(format!("the snapshot lacks `{}`", path.unwrap_or_else(|| text.into()).display()))
        } else if is_here {
            Diagnostic::warning(format!("`{text}` is a file here, but not in the snapshot"))
        } else {
            return None;
        };
        let remedy = "`code.include` and `code.exclude` (or `--include` and `--exclude`) choose the files";
        Some(found.hint(remedy).hint("globs start at the project root, and what git ignores is never taken"))
    }
}

/// Returns a relative path without its `.` and `..`, unless they lead out.
fn beneath_root(path: &Path) -> Option<PathBuf> {
    path.components().try_fold(PathBuf::new(), |mut plain, part| match part {
        Component::ParentDir => plain.pop().then_some(plain),
        Component::Normal(name) => Some(plain.join(name)),
        _ => Some(plain),
    })
}
