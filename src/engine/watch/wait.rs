//! Waits until a launch's runs have started or ended.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::followers::Following;
use super::watcher::Watcher;
use crate::engine::find::Launch;
use crate::model::error::Result;
use crate::model::run::{LaunchStatus, RunStatus, State};
use crate::targets::environment::Environment;
use crate::targets::target::Detail;

/// An image pull that failed once often works the next time.
const STUCK_FOR: Duration = Duration::from_secs(15);
/// Even a timeout of zero gets this long for one look at the launch.
const FIRST_LOOK: Duration = Duration::from_secs(5);
/// For this many seconds, a container may not have said yet that it is in `setup`.
const SILENT_START: i64 = 30;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Until {
    /// No run is queued or starting.
    Started,
    /// Every run has ended.
    #[default]
    Finished,
}

#[derive(Default)]
pub struct Wait {
    pub until: Until,
    /// When to give up, by `Clock::elapsed`.
    pub deadline: Option<Duration>,
    /// The indices of the runs to wait for, if not all.
    pub only: Option<HashSet<usize>>,
    pub following: Option<Following>,
}

/// Why a wait has ended.
#[derive(Clone, Debug, PartialEq)]
pub enum WaitEnd {
    /// What was waited for has come. The runs may have failed.
    Reached,
    /// This run cannot start without someone's help.
    Stuck(Box<RunStatus>),
    TimedOut,
    Interrupted,
}

impl Wait {
    /// Returns why it ended, and the launch if that was seen. `on_poll` is called many times a second.
    pub fn run(
        &self,
        launch: &Launch<'_>,
        mut on_poll: impl FnMut(&Watcher<'_>) -> Result<()>,
    ) -> Result<(WaitEnd, Option<LaunchStatus>)> {
        let Environment { clock, interrupt, .. } = &launch.engine.environment;
        interrupt.defer();
        // Only its log tells whether a running container is still in `setup`.
        let needs_records =
            self.until == Until::Started && launch.look(Detail::Containers)?.header.needs_log_for_status;
        let detail = if needs_records { Detail::Runs } else { Detail::Containers };
        let mut watcher = Watcher::start(launch, detail, self.only.clone(), self.following.clone())?;
        let mut stuck_since = HashMap::new();
        let end = loop {
            if interrupt.happened() {
                break WaitEnd::Interrupted;
            }
            watcher.poll()?;
            on_poll(&watcher)?;
            if self.is_reached(&watcher, needs_records, clock.now_millis() / 1000) {
                break WaitEnd::Reached;
            }
            if let Some(run) = long_stuck(&watcher.runs(), &mut stuck_since, clock.elapsed()) {
                break WaitEnd::Stuck(Box::new(run.clone()));
            }
            if self.is_late(watcher.status(), clock.elapsed()) {
                break WaitEnd::TimedOut;
            }
            watcher.pause();
        };
        tracing::debug!(launch = launch.id, ?end, "stopped waiting");
        Ok((end, watcher.stop()?))
    }

    fn is_reached(&self, watcher: &Watcher<'_>, needs_records: bool, now_seconds: i64) -> bool {
        let mut runs = watcher.runs().into_iter();
        match self.until {
            _ if watcher.status().is_none() => false,
            Until::Started => runs.all(|run| has_started(run, needs_records, now_seconds)),
            // Chosen runs do not wait for their neighbours, nor for the rest of the launch.
            Until::Finished if self.only.is_some() => {
                runs.all(|run| watcher.has_shown_end(run) || (run.state.has_ended() && watcher.has_read_all(run)))
            }
            Until::Finished => watcher.has_ended(),
        }
    }

    fn is_late(&self, status: Option<&LaunchStatus>, now: Duration) -> bool {
        match (self.deadline, status) {
            (None, _) => false,
            (Some(deadline), None) => now >= deadline + FIRST_LOOK,
            // With only logs left to read, the runs have ended in time.
            (Some(deadline), Some(status)) => now >= deadline && (status.active || !status.state().has_ended()),
        }
    }
}

/// Each run is timed by itself, since in a large launch one or another may always be failing its first pull.
fn long_stuck<'r>(
    runs: &[&'r RunStatus],
    since: &mut HashMap<usize, Duration>,
    now: Duration,
) -> Option<&'r RunStatus> {
    let stuck = || runs.iter().copied().filter(|run| run.stuck);
    *since = stuck().map(|run| (run.member.index, since.get(&run.member.index).copied().unwrap_or(now))).collect();
    stuck().find(|run| now - since[&run.member.index] > STUCK_FOR)
}

fn has_started(run: &RunStatus, needs_record: bool, now_seconds: i64) -> bool {
    if run.state != State::Running {
        return run.state.has_ended();
    }
    !needs_record || run.recorded || run.started.is_some_and(|started| now_seconds - started >= SILENT_START)
}
