//! Stops jobs and deletes them. The service does both in its own time, and deletes only what has ended.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use serde::de::IgnoredAny;
use serde_json::json;

use super::client::{Call, Client, Failure};
use super::jobs::Job;
use crate::model::error::{Diagnostic, Result, count};
use crate::targets::threads;

const PATIENCE: Duration = Duration::from_secs(600);

/// Some of the jobs that match a filter.
pub struct JobSelection<'a> {
    pub client: &'a Client,
    pub filter: &'a str,
    pub includes: &'a dyn Fn(&Job) -> bool,
}

impl JobSelection<'_> {
    /// Cancels them, and waits until they have ended.
    pub fn stop(&self) -> Result<()> {
        let client = self.client;
        self.drive(
            "stop",
            |job| !job.has_ended(),
            |job| {
                let url = format!("{}/{}:cancel", client.site.jobs, job.id);
                match client.send::<IgnoredAny>(Call::Other, |http| http.post(&url).json(&json!({}))) {
                    // It has ended or gone meanwhile, which the next list shows.
                    Ok(_) | Err(Failure::Refused(400 | 404 | 409, _)) => Ok(()),
                    Err(failure) => Err(failure.into()),
                }
            },
        )
        .map(drop)
    }

    /// Stops and deletes them, and returns how many there were.
    pub fn remove(&self) -> Result<usize> {
        let client = self.client;
        self.stop()?;
        self.drive(
            "go",
            |_| true,
            |job| {
                let url = format!("{}/{}", client.site.jobs, job.id);
                match client.send::<IgnoredAny>(Call::Delete, |http| http.delete(&url)) {
                    Ok(_) | Err(Failure::Refused(404, _)) => Ok(()),
                    Err(failure) => Err(failure.into()),
                }
            },
        )
    }

    /// Asks once for each job that `is_left`, and lists them until none is.
    fn drive(&self, verb: &str, is_left: fn(&Job) -> bool, ask: impl Fn(&Job) -> Result<()> + Sync) -> Result<usize> {
        let (mut asked, mut since, mut pause) = (HashSet::new(), Instant::now(), Duration::from_millis(100));
        loop {
            let mut left = self.client.list(self.filter)?;
            left.retain(|job| (self.includes)(job) && is_left(job));
            let Some(first) = left.first() else { return Ok(asked.len()) };
            let new: Vec<&Job> = left.iter().filter(|job| asked.insert(job.id.clone())).collect();
            if !new.is_empty() {
                threads::try_for_each(&new, |job| ask(job))?;
                since = Instant::now();
            } else if since.elapsed() > PATIENCE {
                let error = Diagnostic::error(format!("{} did not {verb} in time", count(left.len(), "job")));
                return Err(error
                    .hint(format!("see {}, and try again", self.client.site.console_link(&first.id)))
                    .into());
            }
            self.client.pause(pause)?;
            pause = self.client.site.poll.min(2 * pause);
        }
    }
}
