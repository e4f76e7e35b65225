//! Records what is done to launches, and what is seen of them.

use std::collections::BTreeSet;

use super::store::{Ledger, Result, stored_status};
use super::{batches, launches, runs};
use crate::analysis::history::{Submitted, merge, with_later_additions};
use crate::model::run::{BatchHeader, Destination, Header, LaunchStatus, RunStatus};
use crate::planner::plan::Batch;
use crate::targets::submission::launch_is_gone;

impl Ledger {
    /// Leaves a mark before anything is made, so that a crash loses no launch. Refuses a deleted launch.
    pub fn begin(&self, at: &Destination, batch: &Batch) -> Result<()> {
        let header = &batch.header;
        let entry = self.write(|connection| {
            if let Some(entry) = launches::find(connection, at, header)? {
                return Ok(entry);
            }
            let entry = launches::insert(connection, at, header, Submitted::Begun)?;
            batches::insert_seen(connection, entry.key, &header.batch)?;
            runs::put(connection, entry.key, &queued(batch))?;
            Ok(entry)
        })?;
        if entry.deleted { Err(launch_is_gone(&header.id)) } else { Ok(()) }
    }

    /// Records that this machine has made all of a batch.
    pub fn finish(&self, at: &Destination, batch: &Batch) -> Result<()> {
        let header = &batch.header;
        self.write(|connection| {
            let Some(entry) = launches::find(connection, at, header)? else { return Ok(()) };
            // Another command may have seen the batch already, and then knows more of its runs.
            if entry.header.batch.number < header.batch.number {
                runs::put(connection, entry.key, &queued(batch))?;
            }
            if entry.header.batch.number <= header.batch.number {
                launches::set_header(connection, entry.key, header)?;
            }
            batches::put_own(connection, entry.key, &header.batch, &batch.recipe)?;
            launches::set_submitted(connection, entry.key)
        })
    }

    /// Drops the mark of a launch of which nothing was made.
    pub fn forget(&self, at: &Destination, header: &Header) -> Result<()> {
        self.write(|connection| match launches::find(connection, at, header)? {
            Some(entry) if entry.submitted == Submitted::Begun => launches::remove(connection, entry.key),
            _ => Ok(()),
        })
    }

    /// Merges what the target shows of a launch, or that it shows nothing, with what was known. Returns the result.
    pub fn note(
        &self,
        at: &Destination,
        header: &Header,
        seen: Option<LaunchStatus>,
        now_millis: i64,
    ) -> Result<LaunchStatus> {
        self.write(|connection| {
            let entry = match launches::find(connection, at, header)? {
                Some(entry) => entry,
                None => launches::insert(connection, at, header, Submitted::Elsewhere)?,
            };
            let stored: BTreeSet<u32> =
                batches::select(connection, entry.key)?.iter().map(|batch| batch.number).collect();
            let mut known = stored_status(connection, &entry)?;
            let mut merged = merge(known.clone(), seen.map(|seen| with_later_additions(seen, &known, now_millis)));
            for batch in merged.batches.iter_mut().filter(|batch| !stored.contains(&batch.number)) {
                if Some(&batch.number) > stored.last() {
                    // This machine looked at the whole sweep before each batch that it made, and this was not there.
                    batch.came_after = batches::latest_own_sequence(connection, at, &header.sweep)?;
                }
                batches::insert_seen(connection, entry.key, batch)?;
            }
            if merged.header != known.header {
                launches::set_header(connection, entry.key, &merged.header)?;
            }
            if merged.steering_end() != known.steering_end() {
                launches::set_steering_end(connection, entry.key, &merged)?;
            }
            // These two are not stored, so a change in them is no news.
            for run in &mut known.runs {
                if let Some(now) = merged.run(run.member.index) {
                    (run.stuck, run.workers) = (now.stuck, now.workers.clone());
                }
            }
            let news = merged.runs.iter().filter(|run| known.run(run.member.index) != Some(run));
            runs::put(connection, entry.key, news)?;
            Ok(merged)
        })
    }

    /// Stores a launch that its run folders have told of, and those of its runs that are `news`. Unlike a launch that has
    /// just appeared on a target, it may be older than this machine's own.
    pub fn note_found<'r>(
        &self,
        at: &Destination,
        launch: &LaunchStatus,
        news: impl Iterator<Item = &'r RunStatus>,
    ) -> Result<()> {
        self.write(|connection| {
            let entry = match launches::find(connection, at, &launch.header)? {
                Some(entry) => entry,
                None => launches::insert(connection, at, &launch.header, Submitted::Elsewhere)?,
            };
            let stored = batches::select(connection, entry.key)?;
            let is_new = |batch: &&BatchHeader| stored.binary_search_by_key(&batch.number, |own| own.number).is_err();
            launch
                .batches
                .iter()
                .filter(is_new)
                .try_for_each(|batch| batches::insert_seen(connection, entry.key, batch))?;
            launches::set_header(connection, entry.key, &launch.header)?;
            runs::put(connection, entry.key, news)
        })
    }

    /// Stores the runs of a launch that is about to be deleted, in case the command dies while it deletes.
    pub fn put_runs(&self, at: &Destination, launch: &LaunchStatus) -> Result<()> {
        self.write(|connection| match launches::find(connection, at, &launch.header)? {
            Some(entry) => runs::put(connection, entry.key, &launch.runs),
            None => Ok(()),
        })
    }

    /// Stores the runs as `delete` has left them, over whatever another command saw while they were stopping.
    pub fn mark_deleted(&self, at: &Destination, launch: &LaunchStatus) -> Result<()> {
        self.write(|connection| {
            let Some(entry) = launches::find(connection, at, &launch.header)? else { return Ok(()) };
            runs::put(connection, entry.key, &launch.runs)?;
            launches::set_steering_end(connection, entry.key, launch)?;
            launches::set_deleted(connection, entry.key)
        })
    }
}

fn queued(batch: &Batch) -> Vec<RunStatus> {
    batch.members.iter().map(|member| RunStatus::queued(*member, batch.header.batch.number)).collect()
}
