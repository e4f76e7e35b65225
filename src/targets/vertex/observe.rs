//! Fetches jobs and their records, and has `states` say what they mean.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Instant, SystemTime};

use itertools::Itertools;

use super::client::Client;
use super::entries::{self, Cursor, LogText, Wanted};
use super::jobs::{self, Catalogue, Description, Job};
use super::journal::Journal;
use super::render::names;
use super::states::JobView;
use crate::model::error::{Diagnostic, Diagnostics, ErrorKind, Level, Result};
use crate::model::run::LaunchStatus;
use crate::targets::lock::lock;
use crate::targets::target::{Detail, Which};

/// What has been read of one job's records.
struct JobRecords {
    cursor: Cursor,
    journal: Journal,
    /// Whether nothing more can come.
    is_final: bool,
}

#[derive(Default)]
pub struct Observer {
    pub catalogue: Catalogue,
    kept: Mutex<HashMap<String, JobRecords>>,
    /// By launch id: when its jobs were last listed, and those jobs. The readers of their logs share that list.
    recent: Mutex<HashMap<String, (Instant, Vec<Job>)>>,
}

impl Observer {
    /// Returns a job as it was at most two polls ago. While a watch is at work, this makes no call of its own.
    pub fn recent_job(&self, client: &Client, launch_id: &str, job_id: &str) -> Result<Option<Job>> {
        let mut recent = lock(&self.recent);
        let find = |jobs: &[Job]| jobs.iter().find(|job| job.id == job_id).cloned();
        if let Some((listed_at, jobs)) = recent.get(launch_id)
            && listed_at.elapsed() < 2 * client.site.poll
            && let Some(job) = find(jobs)
        {
            return Ok(Some(job));
        }
        let jobs = client.list(&jobs::filter(Which::Launch(launch_id)))?;
        let job = find(&jobs);
        recent.insert(launch_id.to_owned(), (Instant::now(), jobs));
        Ok(job)
    }

    pub fn observe(
        &self,
        client: &Client,
        which: Which<'_>,
        detail: Detail,
        diagnostics: &mut Diagnostics,
    ) -> Result<Vec<LaunchStatus>> {
        let listed = self.catalogue.list(client, &jobs::filter(which))?;
        let mut by_launch =
            listed.iter().map(|(job, _)| (job.label(names::LAUNCH_LABEL), job.clone())).into_group_map();
        if let Which::Launch(id) = which {
            by_launch.entry(id).or_default();
        }
        lock(&self.recent).extend(by_launch.into_iter().map(|(id, jobs)| (id.to_owned(), (Instant::now(), jobs))));
        let mut readable: Vec<(&Job, &Description)> = Vec::new();
        for (job, description) in &listed {
            match description {
                Ok(description) if which.includes(&description.header) => readable.push((job, description)),
                Ok(_) => {}
                Err(error) => which.pass_over(job.label(names::LAUNCH_LABEL), error.clone(), diagnostics)?,
            }
        }
        // If a container has two jobs, the first is the one that stays.
        readable.sort_by_key(|(job, _)| job.create_time);

        let (mut kept, now) = (lock(&self.kept), client.now());
        let is_wanted = |(job, description): &&(&Job, &Description)| match detail {
            // A list of all launches need not search the logs of jobs whose exit code says all.
            Detail::Containers if matches!(which, Which::All) => {
                job.has_ended() && !(job.state() == "SUCCEEDED" && description.exit_code_is_the_runners)
            }
            Detail::Containers => job.has_ended(),
            Detail::Runs | Detail::Reasons => true,
        };
        let wanted = readable.iter().filter(is_wanted).filter(|(job, _)| job.may_have_begun()).copied().collect_vec();
        let trouble = match read_records(client, &mut kept, &wanted, now) {
            Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
            Err(error) => error.diagnostics,
            Ok(()) => Vec::new(),
        };
        for error in &trouble {
            let message = format!("only the jobs' exit codes tell how runs did, since {}", error.message);
            diagnostics.push(Diagnostic { message, level: Level::Warning, ..error.clone() });
        }

        let launches =
            readable.iter().into_group_map_by(|(_, Description { header, .. })| (header.created, &header.id));
        let launch = |jobs: Vec<&(&Job, &Description)>| {
            let seen = jobs.iter().map(|(job, description)| {
                let is_current = trouble.is_empty() && is_wanted(&&(*job, *description));
                let journal = kept.get(&job.id).filter(|kept| kept.is_final || is_current).map(|kept| &kept.journal);
                JobView { job, description, journal, now }
            });
            status(&seen.collect_vec())
        };
        Ok(launches.into_iter().sorted_by_key(|(key, _)| *key).filter_map(|(_, jobs)| launch(jobs)).collect())
    }
}

fn read_records(
    client: &Client,
    kept: &mut HashMap<String, JobRecords>,
    jobs: &[(&Job, &Description)],
    now: SystemTime,
) -> Result<()> {
    let fresh = |job| JobRecords { cursor: Cursor::new(job), journal: Journal::default(), is_final: false };
    let mut open = jobs.iter().map(|(job, _)| kept.remove(&job.id).unwrap_or_else(|| fresh(job))).collect_vec();
    let mut cursors = open.iter_mut().filter(|own| !own.is_final).map(|own| &mut own.cursor).collect_vec();
    let read = entries::read(client, &mut cursors, Wanted::Records, &mut |_| Ok(()));
    for (mut own, (job, description)) in open.into_iter().zip(jobs) {
        if read.is_ok() && !own.is_final {
            own.cursor.fresh.sort();
            own.journal = Journal::new(own.cursor.fresh.iter().flat_map(LogText::lines));
            own.is_final = !JobView { job, description, journal: Some(&own.journal), now }.is_active();
        }
        kept.insert(job.id.clone(), own);
    }
    read
}

fn status(jobs: &[JobView<'_>]) -> Option<LaunchStatus> {
    let header = jobs.iter().map(|seen| &seen.description.header).max_by_key(|header| header.batch.number)?;
    let shells = jobs.iter().filter(|seen| !seen.job.has_ended()).flat_map(|seen| {
        let runs = seen.description.members.iter().map(|member| member.index).join(", ");
        let notice = move |address| Diagnostic::notice(format!("a shell beside run {runs}: https://{address}"));
        seen.job.web_access_uris.values().map(|address| address.trim_start_matches("https://")).map(notice)
    });
    Some(LaunchStatus {
        active: jobs.iter().any(JobView::is_active),
        notes: shells.collect(),
        ..LaunchStatus::new(
            header.clone(),
            jobs.iter().map(|seen| seen.description.header.batch),
            jobs.iter().flat_map(JobView::runs).collect(),
        )
    })
}
