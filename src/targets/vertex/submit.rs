//! Creates a launch's jobs: all of them, each once, or none.
//!
//! The service has no transactions and no unique names. One job goes first, to show the launch to others;
//! on any failure, all that carries this call's label is removed again.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use itertools::Itertools;

use super::client::{Call, Client, Failure};
use super::jobs::{self, Catalogue, DescribedJob, Job, labelled};
use super::remove::JobSelection;
use super::render::{Renderer, container_label, names};
use crate::model::error::{Diagnostic, Error, ErrorKind, Result};
use crate::targets::lock::lock;
use crate::targets::submission::{Progress, Submission};
use crate::targets::target::Which;
use crate::targets::threads;

/// How often a create that got no answer is looked for, a polling interval apart, before it is taken for lost.
const LOOKS: u32 = 6;
const MOST_SENDS: u32 = 3;
/// Under the quota, a launch that is being made gets a new job at least this often.
const STILL_BEING_MADE: Duration = Duration::from_secs(90);

pub struct Creator<'a> {
    client: &'a Client,
    catalogue: &'a Catalogue,
    submission: &'a Submission<'a>,
    call: &'a str,
    renderer: Mutex<Renderer<'a>>,
    /// The ids of the jobs that this call knows it has made.
    made: Mutex<Vec<String>>,
    /// Whether a create that was never found may yet arrive.
    in_doubt: AtomicBool,
}

impl<'a> Creator<'a> {
    pub fn new(
        client: &'a Client,
        catalogue: &'a Catalogue,
        submission: &'a Submission<'a>,
        call: &'a str,
        code: Option<String>,
    ) -> Self {
        let renderer = Mutex::new(Renderer::new(submission.batch, Some(call), code));
        Self { client, catalogue, submission, call, renderer, made: Mutex::default(), in_doubt: AtomicBool::new(false) }
    }

    /// Returns the ids of the new jobs.
    pub fn submit(&self) -> Result<Vec<String>> {
        let batch = self.submission.batch;
        let there = self.list_and_refuse_rivals()?;
        let own = there.iter().map(|(job, _)| job).filter(|job| job.label(names::LAUNCH_LABEL) == batch.header.id);
        let taken: HashSet<&str> = own.map(|job| job.label(names::CONTAINER_LABEL)).collect();
        let is_missing = |number: &usize| !taken.contains(&*container_label(batch.header.batch.number, *number));
        match self.create_all(&(0..batch.plan.containers.len()).filter(is_missing).collect_vec()) {
            Ok(()) => Ok(lock(&self.made).clone()),
            Err(cause) => Err(self.roll_back(cause, !taken.is_empty())),
        }
    }

    fn create_all(&self, numbers: &[usize]) -> Result<()> {
        let Some((&first, rest)) = numbers.split_first() else { return Ok(()) };
        let create = |number| {
            let id = self.create(number)?;
            let mut made = lock(&self.made);
            made.push(id);
            (self.submission.on_progress)(Progress::Made { objects: made.len(), of: numbers.len() });
            Ok(())
        };
        create(first)?;
        self.list_and_refuse_rivals()?;
        threads::try_for_each(rest, |number| create(*number))?;
        // A `delete` that began meanwhile may have looked for jobs before the last of these was made.
        if self.submission.batch.header.batch.number > 0 && !rest.is_empty() {
            self.list_and_refuse_rivals()?;
        }
        if self.in_doubt.load(Relaxed) {
            let made = lock(&self.made).clone();
            self.remove_own(&|job| !made.contains(&job.id))?;
        }
        self.client.pause(Duration::ZERO)
    }

    fn create(&self, number: usize) -> Result<String> {
        let (client, body) = (self.client, lock(&self.renderer).job(number)?);
        let label = container_label(self.submission.batch.header.batch.number, number);
        let filter =
            format!("{} AND {}", labelled(names::CALL_LABEL, self.call), labelled(names::CONTAINER_LABEL, &label));
        let mut sends = 0;
        loop {
            let error = match client.send::<Job>(Call::Create, |http| http.post(&client.site.jobs).json(&body)) {
                Ok(job) => return Ok(job.id),
                Err(Failure::InDoubt(error)) => error,
                Err(failure) => return Err(failure.into()),
            };
            self.in_doubt.store(true, Relaxed);
            for look in 0..LOOKS {
                client.pause(if look == 0 { Duration::ZERO } else { client.site.poll })?;
                if let Some(job) = client.list(&filter)?.pop() {
                    return Ok(job.id);
                }
            }
            sends += 1;
            if sends == MOST_SENDS {
                return Err(error);
            }
        }
    }

    /// Returns the jobs of this sweep and of this launch id. Fails if they show that someone else is launching the
    /// same.
    fn list_and_refuse_rivals(&self) -> Result<Vec<DescribedJob>> {
        let own = &self.submission.batch.header;
        let filter = [Which::Sweep(&own.sweep), Which::Launch(&own.id)].map(jobs::filter).join(" OR ");
        let there = self.catalogue.list(self.client, &filter)?;
        let readable = there.iter().filter_map(|(job, description)| Some((job, description.as_ref().ok()?)));
        let resumes = self.submission.resumes();
        let (ours, others): (Vec<_>, Vec<_>) = readable.partition(|(job, _)| job.label(names::CALL_LABEL) == self.call);
        for (job, other) in &others {
            let header = &other.header;
            let is_twin =
                ours.iter().any(|(own, _)| own.label(names::CONTAINER_LABEL) == job.label(names::CONTAINER_LABEL));
            if header.id == own.id
                && (!header.is_same_launch(own) || (header.batch.number == own.batch.number && (is_twin || !resumes)))
            {
                let error = Diagnostic::error(format!("`{}` has jobs that this command did not make", own.id));
                let remedy =
                    "someone else may be launching the same thing; see `sweep list`, or choose another `--launch-id`";
                return Err(error.kind(ErrorKind::Conflict).hint(remedy).into());
            }
        }
        self.submission.refuse_if_outdated(&others.iter().map(|(_, other)| other.header.clone()).collect_vec())?;
        // A large launch takes many minutes to make, and meanwhile its remaining runs look as if no one had them.
        let first_batches = others
            .iter()
            .filter(|(_, other)| other.header.batch.number == 0 && other.header.id != own.id && own.one_off.is_none());
        for (id, jobs) in first_batches.into_group_map_by(|(_, other)| &other.header.id) {
            let (runs, header) = (jobs.iter().map(|(_, other)| other.members.len()).sum::<usize>(), &jobs[0].1.header);
            let is_new = |job: &Job| job.create_time.is_some_and(|time| time.age(self.client.now()) < STILL_BEING_MADE);
            if runs < header.runs && jobs.iter().any(|(job, _)| is_new(job)) {
                let error = Diagnostic::error(format!("{} is launching this sweep right now, as `{id}`", header.user));
                return Err(error
                    .kind(ErrorKind::Conflict)
                    .hint("apply again when that is done, to launch only what it leaves")
                    .into());
            }
        }
        Ok(there)
    }

    fn remove_own(&self, includes: &dyn Fn(&Job) -> bool) -> Result<usize> {
        JobSelection { client: self.client, filter: &labelled(names::CALL_LABEL, self.call), includes }.remove()
    }

    fn roll_back(&self, cause: Error, adds_to_a_launch: bool) -> Error {
        let (client, id) = (self.client, &self.submission.batch.header.id);
        let in_doubt = self.in_doubt.load(Relaxed);
        if lock(&self.made).is_empty() && !in_doubt {
            return cause;
        }
        (self.submission.on_progress)(Progress::RollingBack);
        client.is_cleaning_up.store(true, Relaxed);
        let settled = client.pause(if in_doubt { client.site.poll } else { Duration::ZERO });
        let removed = settled.and_then(|()| self.remove_own(&|_| true));
        client.is_cleaning_up.store(false, Relaxed);
        let failure = match removed {
            Ok(_) if adds_to_a_launch => return cause.and(Diagnostic::notice(format!("`{id}` is as it was before"))),
            Ok(_) => return cause.and(Diagnostic::notice("nothing of the launch is left")),
            Err(failure) => failure.diagnostics.into_iter().map(|diagnostic| diagnostic.message).join("; "),
        };
        let remedy = match adds_to_a_launch {
            true => format!("cancel the jobs with the label {}={} in the console", names::CALL_LABEL, self.call),
            false => format!(
                "remove them with: sweep delete {id} --target vertex --context {} -n {}",
                client.site.region, client.site.project
            ),
        };
        let left = Diagnostic::error(format!("jobs of `{id}` may be left, since the rollback failed: {failure}"));
        Error { kind: ErrorKind::LeftBehind, ..cause.and(left.hint(remedy)) }
    }
}
