//! Whether what was waited for has succeeded. Exit code 0 rests on this.

use super::wait::Until;
use crate::analysis::history::{Skipped, Standing};
use crate::engine::find::Launch;
use crate::engine::instance::{Connection, Engine};
use crate::model::error::{Diagnostic, Error, ErrorKind, Result, count};
use crate::model::run::{EndKind, LaunchStatus, Rerun, RunStatus, State, SteeringEnd};

/// Fails unless every run has succeeded, or has started if that is all that was waited for.
pub fn judge_launch(launch: &LaunchStatus, until: Until) -> Result<()> {
    let is_fine = |state: State| {
        matches!(state, State::Succeeded | State::Pruned) || (until == Until::Started && !state.has_ended())
    };
    let unsuccessful: usize =
        State::ALL.into_iter().filter(|state| !is_fine(*state)).map(|state| launch.count(state)).sum();
    if let Some(end) = launch
        .steering_end()
        .filter(|end| end.kind == EndKind::Halted || (end.kind == EndKind::Cancelled && unsuccessful == 0))
    {
        return Err(cut_short(&launch.header.id, end));
    }
    if unsuccessful == 0 {
        return Ok(());
    }
    let (id, runs) = (&launch.header.id, count(launch.header.runs, "run"));
    let retry = || format!("`sweep retry {id}` runs the failed ones again; after a fix, `sweep apply` does");
    let error = Diagnostic::error(format!("{unsuccessful} of {runs} did not succeed"))
        .hint(format!("`sweep status {id}` shows each"))
        .maybe_hint(first_failure(launch).map(|first| first.remedy.clone().unwrap_or_else(retry)));
    Err(Error::new(ErrorKind::RunsFailed, error))
}

/// Returns the error for a launch whose steering did not come to its planned end.
pub fn cut_short(id: &str, end: &SteeringEnd) -> Error {
    let what = if end.kind == EndKind::Halted { "has halted" } else { "was stopped before its end" };
    let error = Diagnostic::error(format!("`{id}` {what}: {}", end.reason));
    Error::new(
        ErrorKind::RunsFailed,
        error.hint(format!("`sweep status {id}` shows each run, and `sweep apply` goes on from them")),
    )
}

pub fn first_failure(launch: &LaunchStatus) -> Option<&RunStatus> {
    launch.runs.iter().filter(|run| run.state == State::Failed).min_by_key(|run| (run.ended.is_none(), run.ended))
}

/// All that decides whether an `apply` has succeeded: the sweep's runs, whichever launch has them.
pub struct SweepOutcome<'a> {
    pub engine: &'a Engine,
    pub connection: &'a Connection,
    pub launched: Option<&'a Launch<'a>>,
    pub skipped: &'a Skipped,
    pub rerun: Rerun,
}

impl SweepOutcome<'_> {
    /// `wait` returns a launch once it has ended. `on_end` then gets the part of it that counts.
    pub fn judge(
        &self,
        wait: impl Fn(&Launch<'_>) -> Result<LaunchStatus>,
        on_end: impl Fn(&Launch<'_>, &LaunchStatus),
    ) -> Result<()> {
        if let Some(launch) = self.launched {
            let status = wait(launch)?;
            on_end(launch, &status);
            judge_launch(&status, Until::Finished)?;
        }
        for (id, indices) in &self.skipped.under_way {
            let launch = Launch::at(self.engine, self.connection.clone(), id)?;
            // Of another launch, only the runs that this one has left to it count.
            let mut status = wait(&launch)?;
            status.runs.retain(|run| indices.contains(&run.member.index));
            status.header.runs = indices.len();
            on_end(&launch, &status);
            judge_launch(&status, Until::Finished)?;
        }
        self.judge_skipped()
    }

    fn judge_skipped(&self) -> Result<()> {
        let unknown = self.skipped.count(Standing::Unknown);
        if unknown > 0 {
            let error = Diagnostic::error(format!("the outcome of {} is unknown", count(unknown, "skipped run")));
            return Err(Error::new(ErrorKind::RunsFailed, error.hint("add `--rerun unknown`")));
        }
        // Whoever asks for stale runs to be repeated takes success to mean that this very code has succeeded.
        if self.skipped.outdated > 0 && Standing::Stale.is_due(self.rerun) {
            let runs = count(self.skipped.outdated, "run");
            let error = Diagnostic::error(format!("{runs} under way succeeded, but with {}", Standing::STALE_BY));
            return Err(Error::new(ErrorKind::RunsFailed, error.hint("the same command now launches them")));
        }
        Ok(())
    }
}
