//! What a Job says about its containers. That outlives their pods.

use k8s_openapi::api::batch::v1::{Job, JobCondition};

use crate::targets::kubernetes::objects::{self, job_condition};

#[derive(Clone, Copy, PartialEq)]
pub enum JobOutcome {
    Open,
    Succeeded,
    /// This container failed.
    Failed,
    /// The Job failed as a whole before this container had ended.
    Abandoned,
}

pub fn of_containers(job: &Job, count: usize) -> Vec<JobOutcome> {
    let (is_complete, has_failed) = (job_condition(job, "Complete").is_some(), failure(job).is_some());
    let status = job.status.as_ref();
    let completed = objects::index_set(status.and_then(|status| status.completed_indexes.as_ref()), count);
    let failed = objects::index_set(status.and_then(|status| status.failed_indexes.as_ref()), count);
    let job_outcome = |index: usize| match objects::is_indexed(job) {
        _ if !is_complete && !has_failed && !completed[index] && !failed[index] => JobOutcome::Open,
        false if has_failed => JobOutcome::Failed,
        false if is_complete => JobOutcome::Succeeded,
        true if completed[index] => JobOutcome::Succeeded,
        true if failed[index] => JobOutcome::Failed,
        _ => JobOutcome::Abandoned,
    };
    (0..count).map(job_outcome).collect()
}

/// `FailureTarget` comes first, while the pods are still being stopped.
fn failure(job: &Job) -> Option<&JobCondition> {
    job_condition(job, "Failed").or(job_condition(job, "FailureTarget"))
}

pub fn has_reached_backoff_limit(job: &Job) -> bool {
    failure(job).is_some_and(|failure| failure.reason.as_deref() == Some("BackoffLimitExceeded"))
}

/// Returns why the Job failed, as in ` (DeadlineExceeded: Job was active longer than specified deadline)`, or nothing.
pub fn remark(job: &Job) -> String {
    let remark = |condition: &JobCondition| {
        Some(format!(" ({}: {})", condition.reason.as_ref()?, condition.message.as_deref().unwrap_or_default()))
    };
    failure(job).and_then(remark).unwrap_or_default()
}

pub struct Exit<'a> {
    pub pod: &'a str,
    pub code: i32,
}

/// Returns the runner's exit, if a `FailJob` rule has copied it into the Job. Another container's code says nothing of
/// runs.
pub fn last_exit(job: &Job) -> Option<Exit<'_>> {
    let runner = objects::runner_name(job.spec.as_ref()?.template.metadata.as_ref()?);
    let message = failure(job).filter(|_| !objects::is_indexed(job))?.message.as_deref()?;
    let rest = message.strip_prefix("Container ")?.strip_prefix(runner)?.strip_prefix(" for pod ")?;
    let (pod, rest) = rest.split_once('/')?.1.split_once(" failed with exit code ")?;
    Some(Exit { pod, code: rest.split(' ').next()?.parse().ok()? })
}
