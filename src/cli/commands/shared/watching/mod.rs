//! A launch in; out, the launch as it ended. Meanwhile this shows its progress, its failures and, if asked, its logs.

mod conclusion;
mod followers;
mod progress;

use std::collections::{HashMap, HashSet};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

pub use conclusion::conclude;
use conclusion::{cannot_start, timed_out};
use followers::{Followers, Shared};
use progress::Progress;

use crate::cli::commands::shared::find::Found;
use crate::cli::commands::shared::log_printer::LogPrinter;
use crate::cli::ui;
use crate::cli::view::status::summary;
use crate::model::error::{Diagnostic, Diagnostics, Error, ErrorKind, Result};
use crate::model::run::{LaunchStatus, RunStatus, State};
use crate::targets::{Detail, interrupt, now_millis};

/// An image pull that failed once often works the next time.
const STUCK_FOR: Duration = Duration::from_secs(15);
/// Even a timeout of zero gets this long for one look at the launch.
const FIRST_LOOK: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Until {
    /// Until no run is queued or starting
    Started,
    /// Until every run has ended
    #[default]
    Finished,
}

#[derive(Default)]
pub struct Watch<'a> {
    pub until: Until,
    pub deadline: Option<Instant>,
    pub logs: Option<LogPrinter<'a>>,
    /// Only these runs, and no word of progress.
    pub only: Option<HashSet<usize>>,
    /// Whether Ctrl-C cancels a launch that is this machine's own work.
    pub owns_launch: bool,
}

impl Watch<'_> {
    /// Gives the launch as it was at the end.
    pub fn run(&self, found: &Found<'_>) -> Result<LaunchStatus> {
        interrupt::defer();
        let progress = self.only.is_none().then(|| Progress::new(&found.id, self.logs.is_some()));
        let shared = Shared::default();
        let watched = std::thread::scope(|scope| {
            let mut followers = Followers::new(scope, &shared, progress.as_ref());
            let watched = self.watch(found, &mut followers, progress.as_ref());
            shared.unwanted.store(true, Ordering::Relaxed);
            followers.join().and(watched)
        });
        drop(progress);
        match watched {
            Err(error) if error.kind == ErrorKind::Interrupted => Err(self.on_interrupt(found)),
            other => other,
        }
    }

    fn watch<'s>(
        &'s self,
        found: &Found<'_>,
        followers: &mut Followers<'s, '_>,
        progress: Option<&Progress>,
    ) -> Result<LaunchStatus> {
        let (mut last_seen, mut current, mut stuck_since) = (None, None::<LaunchStatus>, HashMap::new());
        // Only its log tells whether a running container is still in `setup`.
        let looks_inside = self.until == Until::Started && found.look(Detail::Containers)?.header.needs_log_for_status;
        found.target.watch(&found.id, if looks_inside { Detail::Runs } else { Detail::Containers }, &mut |news| {
            if interrupt::happened() {
                return Err(interrupt::error());
            }
            if let Some(seen) = news {
                let essence = Some(seen.as_ref().map(|seen| (seen.active, seen.runs.clone())));
                if essence != last_seen {
                    (current, last_seen) = (Some(found.note(seen, current.as_ref())?), essence);
                }
            }
            let is_late_by = |time| self.deadline.is_some_and(|deadline| Instant::now() >= deadline + time);
            let Some(report) = &current else {
                return if is_late_by(FIRST_LOOK) { Err(timed_out(found, None)) } else { Ok(false) };
            };
            let is_chosen = |run: &&RunStatus| self.only.as_ref().is_none_or(|only| only.contains(&run.member.index));
            let runs: Vec<&RunStatus> = report.runs.iter().filter(is_chosen).collect();
            if let Some(logs) = &self.logs {
                followers.tend(logs, report, &runs)?;
            }
            let is_read = |run: &RunStatus| self.logs.is_none() || followers.is_through_with(run);
            progress.into_iter().for_each(|progress| progress.show(report, |run| run.recorded && !is_read(run)));

            let is_over = |run: &&RunStatus| run.state.has_ended() && is_read(run);
            let is_done = match self.until {
                Until::Started => runs.iter().all(|run| has_started(run, looks_inside)),
                // Chosen runs do not wait for their neighbours, nor for the rest of the launch.
                _ if self.only.is_some() => runs.iter().all(|run| followers.has_shown_end(run) || is_over(run)),
                Until::Finished => !report.active && runs.iter().all(is_over),
            };
            match long_stuck(&runs, &mut stuck_since) {
                _ if is_done => Ok(true),
                Some(run) => Err(cannot_start(report, run)),
                // With only logs left to read, the runs have ended in time.
                None if is_late_by(Duration::ZERO) && (report.active || !report.state().has_ended()) => {
                    Err(timed_out(found, Some(report)))
                }
                None => Ok(false),
            }
        })?;
        current.map_or_else(|| found.note(None, None), Ok)
    }

    fn on_interrupt(&self, found: &Found<'_>) -> Error {
        let id = &found.id;
        if !(self.owns_launch && found.target.ends_on_interrupt()) {
            let notice = Diagnostic::notice(format!("stopped watching; `{id}` goes on"))
                .hint(format!("`sweep cancel {id}` stops it"));
            return Error::new(ErrorKind::Interrupted, notice);
        }
        ui::say(format!("cancelling `{id}`; its runs get their grace time"));
        let cancelled =
            found.target.cancel(id, None, &mut Diagnostics::default()).and_then(|()| found.look(Detail::Runs));
        cancelled.map_or_else(
            |error| error,
            |report| Error::new(ErrorKind::Interrupted, Diagnostic::notice(summary(&report))),
        )
    }
}

/// Each run has its own clock, since in a large launch one or another may always be failing its first pull.
fn long_stuck<'r>(runs: &[&'r RunStatus], since: &mut HashMap<usize, Instant>) -> Option<&'r RunStatus> {
    let stuck = || runs.iter().copied().filter(|run| run.stuck);
    let began = |index| (index, since.get(&index).copied().unwrap_or_else(Instant::now));
    *since = stuck().map(|run| began(run.member.index)).collect();
    stuck().find(|run| since[&run.member.index].elapsed() > STUCK_FOR)
}

/// A container that has only just begun may not have said yet that it is in `setup`.
fn has_started(run: &RunStatus, needs_record: bool) -> bool {
    let is_young = run.started.is_none_or(|started| now_millis() / 1000 - started < 30);
    run.state.has_ended() || (run.state == State::Running && (run.recorded || !needs_record || !is_young))
}
