//! Keeps one launch's status up to date, through outages, and notes each change in the ledger.

use std::collections::HashSet;
use std::time::Duration;

use super::followers::{Followers, Following, LiveMetric};
use crate::analysis::history::loses_track;
use crate::engine::find::Launch;
use crate::engine::note::{read_note, with_note};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::run::{LaunchStatus, RunStatus, SteeringNote};
use crate::targets::target::Detail;
use crate::targets::watch::{LONGEST_OUTAGE, Watch};

/// The pause between two polls.
const TICK: Duration = Duration::from_millis(50);
/// A watch does not tell of changes to the steering note, so that is read this often.
const NOTE_INTERVAL: Duration = Duration::from_secs(1);

pub struct Watcher<'l> {
    launch: &'l Launch<'l>,
    detail: Detail,
    watch: Box<dyn Watch>,
    /// The indices of the runs that are of interest, if not all are.
    only: Option<HashSet<usize>>,
    followers: Option<Followers>,
    status: Option<LaunchStatus>,
    /// The last sighting, without its notes. It is kept to tell whether the next one has any news.
    last_sighting: Option<Option<(bool, Vec<RunStatus>)>>,
    /// When the target stopped answering, by `Clock::elapsed`.
    outage_began: Option<Duration>,
    note_was_read: Duration,
}

/// What one poll has brought.
#[derive(Debug, Default)]
pub struct News {
    pub status_changed: bool,
    /// In the order in which each run printed them.
    pub metrics: Vec<LiveMetric>,
}

impl<'l> Watcher<'l> {
    pub fn start(
        launch: &'l Launch<'l>,
        detail: Detail,
        only: Option<HashSet<usize>>,
        following: Option<Following>,
    ) -> Result<Self> {
        Ok(Self {
            launch,
            detail,
            watch: launch.target().watch(&launch.id, detail)?,
            only,
            followers: following.map(|following| Followers::new(launch.connection.target.clone(), following)),
            status: None,
            last_sighting: None,
            outage_began: None,
            note_was_read: Duration::ZERO,
        })
    }

    /// Returns the launch, once the target has first answered.
    pub fn status(&self) -> Option<&LaunchStatus> {
        self.status.as_ref()
    }

    /// Returns the runs that are of interest.
    pub fn runs(&self) -> Vec<&RunStatus> {
        chosen_runs(self.status.as_ref(), self.only.as_ref())
    }

    /// Returns what is new, at once.
    pub fn poll(&mut self) -> Result<News> {
        let mut news = News::default();
        let awaited_steering = self.status.as_ref().is_some_and(LaunchStatus::awaits_steering);
        if let Some(sighting) = self.watch.poll() {
            match sighting.and_then(|seen| self.take_in(seen)) {
                Ok(has_changed) => (news.status_changed, self.outage_began) = (has_changed, None),
                Err(error) => self.sit_out(error)?,
            }
        }
        if awaited_steering && let Err(error) = self.follow_note() {
            self.sit_out(error)?;
        }
        if let (Some(followers), Some(status)) = (&mut self.followers, &self.status) {
            news.metrics =
                followers.tend(&status.header, &chosen_runs(Some(status), self.only.as_ref()), self.only.is_none())?;
        }
        Ok(news)
    }

    fn follow_note(&mut self) -> Result<()> {
        let (Some(status), now) = (&mut self.status, self.launch.engine.environment.clock.elapsed()) else {
            return Ok(());
        };
        if status.awaits_steering() && now >= self.note_was_read + NOTE_INTERVAL {
            self.note_was_read = now;
            status.steering = Some(read_note(self.launch.target(), &status.header)?);
        }
        if status.awaits_steering() {
            return Ok(());
        }
        // The watch may not have shown the last batch yet, so the end counts only with a look that came after it.
        status.steering = Some(SteeringNote::default());
        self.refresh()
    }

    /// Waits until it is worth polling again.
    pub fn pause(&self) {
        self.launch.engine.environment.clock.sleep(TICK);
    }

    /// Looks at the launch now. A caller that has just changed it need not wait for the watch to catch up.
    pub fn refresh(&mut self) -> Result<()> {
        self.status = Some(self.launch.note(self.launch.observe(self.detail)?, self.status.as_ref())?);
        self.last_sighting = None;
        Ok(())
    }

    /// Whether the run's log has been read to its end, or is not being followed.
    pub fn has_read_all(&self, run: &RunStatus) -> bool {
        self.followers.as_ref().is_none_or(|followers| followers.has_read_all(run))
    }

    /// Whether the run's log has shown its ending, which may be long before its container's.
    pub fn has_shown_end(&self, run: &RunStatus) -> bool {
        self.followers.as_ref().is_some_and(|followers| followers.has_shown_end(run))
    }

    /// Whether every run has ended, no more will come, the target has finished with the launch, and all logs have been read.
    pub fn has_ended(&self) -> bool {
        self.status.as_ref().is_some_and(|status| !status.active && !status.awaits_steering())
            && self.runs().into_iter().all(|run| run.state.has_ended() && self.has_read_all(run))
    }

    /// Ends the watch, and returns the launch as it was last seen.
    pub fn stop(mut self) -> Result<Option<LaunchStatus>> {
        self.followers.as_mut().map_or(Ok(()), Followers::stop)?;
        Ok(self.status)
    }

    /// Returns whether the sighting had any news.
    fn take_in(&mut self, seen: Option<LaunchStatus>) -> Result<bool> {
        let sighting = Some(seen.as_ref().map(|seen| (seen.active, seen.runs.clone())));
        if sighting == self.last_sighting {
            return Ok(false);
        }
        let seen = self.newest(seen.map(|seen| with_note(self.launch.target(), seen)).transpose()?)?;
        self.status = Some(self.launch.note(seen, self.status.as_ref())?);
        self.last_sighting = sighting;
        Ok(true)
    }

    /// A watch lags, so a batch that was just submitted may not be in it yet. Before any run is given up as lost,
    /// the target is therefore asked directly.
    fn newest(&self, seen: Option<LaunchStatus>) -> Result<Option<LaunchStatus>> {
        let Launch { engine, destination, .. } = self.launch;
        let stored = seen.as_ref().and_then(|seen| {
            engine.read_ledger(|ledger| match ledger.entry(destination, &seen.header)? {
                Some(entry) if entry.header.batch.number > 0 => ledger.status(&entry).map(Some),
                _ => Ok(None),
            })
        });
        let Some(known) = stored.as_ref().or(self.status.as_ref()) else { return Ok(seen) };
        if !loses_track(known, seen.as_ref()) {
            return Ok(seen);
        }
        tracing::debug!(launch = self.launch.id, "the watch lacks runs that have not ended, so looking again");
        let fresh = self.launch.observe(self.detail)?;
        // If the runs are really gone, the watch knows more: it has kept the containers that ended and then expired.
        Ok(if loses_track(known, fresh.as_ref()) { seen } else { fresh })
    }

    /// Returns the error, unless it is an outage that may still pass.
    fn sit_out(&mut self, error: Error) -> Result<()> {
        let now = self.launch.engine.environment.clock.elapsed();
        let began = *self.outage_began.get_or_insert(now);
        // A target that has never answered has no outage to sit out.
        if error.kind != ErrorKind::Unreachable || self.status.is_none() || now - began >= LONGEST_OUTAGE {
            return Err(error);
        }
        tracing::trace!(launch = self.launch.id, since = ?(now - began), "the target is out of reach");
        Ok(())
    }
}

fn chosen_runs<'s>(status: Option<&'s LaunchStatus>, only: Option<&HashSet<usize>>) -> Vec<&'s RunStatus> {
    let runs = status.into_iter().flat_map(|status| &status.runs);
    runs.filter(|run| only.is_none_or(|only| only.contains(&run.member.index))).collect()
}
