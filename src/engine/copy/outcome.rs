//! What became of one run's folder, and whether the command as a whole has succeeded.

use std::path::{Path, PathBuf};

use crate::analysis::results::Row;
use crate::model::error::{Diagnostic, Diagnostics, ErrorKind, Result, count};
use crate::model::run::State;

/// How many of one run's problems are spelled out.
const PROBLEMS_SHOWN: usize = 5;

pub struct RunCopy {
    pub row: Row,
    /// Its folder as the runs see it, if there is one.
    pub source: Option<PathBuf>,
    /// The folder of this machine that has its files, if any are there.
    pub path: Option<PathBuf>,
    pub copied: usize,
    pub bytes: u64,
    /// The files that were whole already.
    pub unchanged: usize,
    /// Each says of something that it was not copied, and why.
    pub problems: Vec<Diagnostic>,
}

impl RunCopy {
    pub(super) fn new(row: Row) -> Self {
        Self { row, source: None, path: None, copied: 0, bytes: 0, unchanged: 0, problems: Vec::new() }
    }

    pub(super) fn note_failure(&mut self, file: &Path, why: impl std::fmt::Display) {
        let message = format!("cannot copy {}/{}: {why}", self.row.name, file.display());
        self.problems.push(Diagnostic::error(message));
    }
}

/// A run that has not begun needs no folder, unless the user has named it. `if_missing` says why one may be gone.
pub(super) fn note_missing_folders(copies: &mut [RunCopy], are_named: bool, if_missing: &str) {
    for copy in copies.iter_mut().filter(|copy| copy.source.is_none() && copy.problems.is_empty()) {
        let error = Diagnostic::error(format!("{} has no folder", copy.row.name)).kind(ErrorKind::NotFound);
        let has_begun = copy.row.started.is_some() && copy.row.state != Some(State::Running);
        if has_begun || copy.row.has_succeeded() {
            copy.problems.push(error.hint(if_missing));
        } else if are_named {
            copy.problems.push(error.hint(format!("its state is `{}`", copy.row.state_word())));
        }
    }
}

/// Fails if anything was left out that should have been copied, or if there was nothing at all.
pub fn check_copies(copies: &[RunCopy]) -> Result<()> {
    let (mut diagnostics, mut hints) = (Diagnostics::default(), Vec::new());
    for copy in copies {
        for mut problem in copy.problems.iter().take(PROBLEMS_SHOWN).cloned() {
            problem.hints.retain(|hint| !hints.contains(hint));
            hints.extend(problem.hints.clone());
            diagnostics.push(problem);
        }
    }
    let problems = copies.iter().map(|copy| copy.problems.len()).sum::<usize>();
    if let Err(error) = diagnostics.check() {
        let rest = problems - error.diagnostics.len();
        let notice = Diagnostic::notice(format!("`-o json` lists {} more", count(rest, "problem")));
        return Err(if rest > 0 { error.and(notice) } else { error });
    }
    let error = match () {
        () if copies.iter().any(|copy| copy.path.is_some()) => return Ok(()),
        () if copies.iter().any(|copy| copy.source.is_some()) => Diagnostic::error("no file matches `--include`")
            .hint("a glob without a slash matches names at any depth, and one with a slash starts at the run's folder"),
        () => Diagnostic::error("no run has a folder yet"),
    };
    Err(error.kind(ErrorKind::NotFound).into())
}
