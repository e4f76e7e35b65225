//! Gives out jobs' logs. All who follow one share each call, since a whole project has only 60 a minute.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::client::Client;
use super::entries::{self, Cursor, LATE, LogText, Wanted};
use super::jobs::Job;
use super::journal::Mark;
use crate::model::error::Result;
use crate::model::run::record::Record;
use crate::targets::lock::lock;

type OnLine<'a> = dyn FnMut(&[u8]) -> Result<()> + 'a;

/// What has been seen so far of one log.
#[derive(Default)]
struct LogProgress {
    has_lines: bool,
    has_last_line: bool,
}

impl LogProgress {
    fn pass_on(&mut self, mut entries: Vec<LogText>, line: &mut OnLine<'_>) -> Result<()> {
        entries.sort();
        for text in entries.iter().flat_map(LogText::lines) {
            self.has_lines = true;
            match Mark::parse(text) {
                Some(mark) => self.has_last_line = mark != Mark::Started,
                None => line(text.as_bytes())?,
            }
        }
        Ok(())
    }

    /// Returns false if the log has expired. An empty log counts as expired only if it has had time to arrive.
    fn was_there(&self, client: &Client, job: &Job) -> bool {
        self.has_lines || !is_long_over(client, job) || !job.may_have_begun()
    }
}

fn is_ending(entry: &LogText) -> bool {
    entry.lines().all(|line| Record::parse(line.as_bytes()).is_some_and(|record| record.has_ended()))
}

fn is_long_over(client: &Client, job: &Job) -> bool {
    job.ended().is_some_and(|ended| ended.age(client.now()) >= LATE)
}

/// Reads the log as it is now. Returns whether it was still there.
pub fn read(client: &Client, job: &Job, line: &mut OnLine<'_>) -> Result<bool> {
    let mut progress = LogProgress::default();
    let on_page = &mut |cursor: &mut Cursor| progress.pass_on(std::mem::take(&mut cursor.fresh), line);
    entries::read(client, &mut [&mut Cursor::new(job)], Wanted::All, on_page)?;
    Ok(progress.was_there(client, job))
}

#[derive(Default)]
pub struct Feed(Mutex<FollowedLogs>);

#[derive(Default)]
struct FollowedLogs {
    /// Each job's cursor, and whether its log has been read since its follower last looked.
    cursors: HashMap<String, (Cursor, bool)>,
    last_read: Option<Instant>,
}

impl Feed {
    /// Goes on until the log has ended or `unwanted` is set. `current` gives the job as it is now.
    pub fn follow(
        &self,
        client: &Client,
        job: &Job,
        current: &dyn Fn() -> Result<Option<Job>>,
        unwanted: &AtomicBool,
        line: &mut OnLine<'_>,
    ) -> Result<bool> {
        lock(&self.0).cursors.insert(job.id.clone(), (Cursor::new(job), false));
        let mut progress = LogProgress::default();
        let mut follow = || -> Result<()> {
            let mut endings: Vec<LogText> = Vec::new();
            while !unwanted.load(Ordering::Relaxed) {
                // This pause lets followers that start together share their first call.
                std::thread::sleep(Duration::from_millis(50));
                let now = current()?;
                let Some(mut entries) = self.take(client, &job.id)? else { continue };
                // Earlier lines can come after the last one, so a read that brings nothing must follow it.
                let is_quiet = entries.is_empty();
                // Likewise a run's ending waits for one more read, since its follower stops there. The first read
                // stays in order, for `--tail` to count its lines.
                let held = entries.extract_if(.., |entry| progress.has_lines && is_ending(entry)).collect();
                progress.pass_on(entries, line)?;
                progress.pass_on(std::mem::replace(&mut endings, held), line)?;
                let is_through =
                    |job: Job| job.has_ended() && is_quiet && (progress.has_last_line || !job.may_have_begun());
                if now.is_none_or(|job| is_long_over(client, &job) || is_through(job)) {
                    break;
                }
            }
            progress.pass_on(endings, line)
        };
        let followed = follow();
        lock(&self.0).cursors.remove(&job.id);
        followed.map(|()| progress.was_there(client, job))
    }

    /// Returns one job's new entries, if there has been a read since the last call. The follower that finds a read due
    /// makes it for all.
    fn take(&self, client: &Client, job: &str) -> Result<Option<Vec<LogText>>> {
        let mut followed = lock(&self.0);
        if followed.last_read.is_none_or(|last| last.elapsed() >= client.site.poll) {
            let mut cursors = followed.cursors.values_mut().map(|(cursor, _)| cursor).collect_vec();
            entries::read(client, &mut cursors, Wanted::All, &mut |_| Ok(()))?;
            followed.cursors.values_mut().for_each(|(_, was_read)| *was_read = true);
            followed.last_read = Some(Instant::now());
        }
        let own = followed.cursors.get_mut(job);
        Ok(own.and_then(|(cursor, was_read)| std::mem::take(was_read).then(|| std::mem::take(&mut cursor.fresh))))
    }
}
