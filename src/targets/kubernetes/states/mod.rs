//! Works out the state of each run from a Job and its pods. It does no I/O.
//!
//! The runner's records count most, then the container's exit code, then the Job's outcome. What none of them tells is
//! `unknown`. Jobs and pods are fetched apart, so either may be the older.

mod container;
mod evidence;
mod handed;
mod job_outcome;
mod restarts;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;

pub use container::{ContainerView, unknown_behind_entrypoint};
pub use evidence::Evidence;
pub use handed::Answer;
use job_outcome::JobOutcome;
pub use job_outcome::remark;

use crate::model::run::record::Records;
use crate::model::run::{Header, Member, ReasonCode, RunStatus, State};
use crate::targets::kubernetes::objects::{self, annotation, name};
use crate::targets::kubernetes::render::names;

pub fn runs_of(
    header: &Header,
    job: &Job,
    containers: &[Vec<Member>],
    pods: &[&Pod],
    evidence: &Evidence,
) -> Vec<RunStatus> {
    let (cancelled, mut runs) = (objects::cancelled(job), Vec::new());
    for (members, container) in containers.iter().zip(views_of(header, job, containers, pods, evidence)) {
        for (position, member) in members.iter().enumerate() {
            let run = container.run(RunStatus::queued(*member, header.batch.number), Some(position));
            runs.push(if objects::is_cancelled(&cancelled, member.index) {
                as_cancelled(run, container.pod)
            } else {
                run
            });
        }
    }
    runs
}

/// Returns the runs of a Job that has handed them to another's container.
pub fn handed_runs(
    header: &Header,
    job: &Job,
    members: &[Member],
    recipient: Option<&ContainerView<'_>>,
    is_recent: bool,
) -> Vec<RunStatus> {
    let (cancelled, pod) = (objects::cancelled(job), recipient.and_then(|recipient| recipient.pod));
    let run = |member: &Member| {
        let run = handed::run(recipient, RunStatus::queued(*member, header.batch.number), is_recent);
        if objects::is_cancelled(&cancelled, member.index) { as_cancelled(run, pod) } else { run }
    };
    members.iter().map(run).collect()
}

/// Returns what is known of each of a Job's containers.
pub fn views_of<'a>(
    header: &'a Header,
    job: &'a Job,
    containers: &'a [Vec<Member>],
    pods: &[&'a Pod],
    evidence: &'a Evidence,
) -> impl Iterator<Item = ContainerView<'a>> + use<'a> {
    let mut by_container: HashMap<usize, Vec<&Pod>> = HashMap::new();
    pods.iter().for_each(|pod| by_container.entry(objects::completion_index(pod)).or_default().push(pod));
    let (outcomes, successes) = (job_outcome::of_containers(job, containers.len()), names::done_config_map(header));
    containers.iter().zip(outcomes).enumerate().map(move |(index, (members, job_outcome))| {
        let pods = by_container.get(&index).map_or(&[][..], Vec::as_slice);
        let pod = latest(pods).filter(|pod| !was_replaced(job, job_outcome, pod));
        ContainerView {
            header,
            job,
            job_outcome,
            pod,
            was_restarted: pods.iter().filter(|pod| !objects::has_never_started(pod)).count() > 1,
            records: records_of(pod, evidence),
            seen_successes: evidence.successes.get(&(successes.clone(), names::done_key(members))),
            is_shared: members.len() > 1 || header.linger > 0,
            evidence,
        }
    })
}

/// Returns the state of a pod's only run from that pod alone. Once that pod has started, the caller decides
/// whether another will follow.
pub fn of_pod(header: &Header, job: &Job, pod: &Pod, base: RunStatus, evidence: &Evidence) -> RunStatus {
    let is_tried_again = objects::has_never_started(pod) && restarts::is_replaced(job, pod);
    let job_outcome = if objects::is_over(pod) && !is_tried_again { JobOutcome::Abandoned } else { JobOutcome::Open };
    let records = records_of(Some(pod), evidence);
    let (pod, was_restarted) = (Some(pod), base.restarted);
    ContainerView {
        header,
        job,
        job_outcome,
        pod,
        was_restarted,
        records,
        seen_successes: None,
        is_shared: false,
        evidence,
    }
    .run(base, Some(0))
}

/// Returns whether the Job may yet change the state of one of its `runs`. A Job that has not ended may have nothing
/// left to say: a cancelled one stays suspended until its queue admits it, one that has handed over its runs never ends,
/// and a sidecar can outstay the runs.
pub fn is_active(job: &Job, pods: &[&Pod], runs: &[RunStatus]) -> bool {
    let is_quiet = || runs.iter().all(|run| run.state.has_ended()) && !pods.iter().any(|pod| objects::is_running(pod));
    let lingers = || {
        !objects::cancelled(job).is_empty()
            || objects::handed_to(job).is_some()
            || pods.iter().any(|pod| objects::is_held_by_sidecar(pod))
    };
    !(objects::has_ended(job) || (is_quiet() && lingers()))
}

/// Returns the newest pod. Creation times are whole seconds, so a pod and its replacement may tie.
pub fn latest<'a>(pods: &[&'a Pod]) -> Option<&'a Pod> {
    pods.iter().copied().max_by_key(|pod| {
        let metadata = &pod.metadata;
        (&metadata.creation_timestamp, metadata.deletion_timestamp.is_none(), restarts::loss(pod).is_none())
    })
}

/// Returns whether the Job's outcome is about a later pod than this one. A pod that was lost may outstay its
/// replacement.
fn was_replaced(job: &Job, job_outcome: JobOutcome, pod: &Pod) -> bool {
    match job_outcome {
        JobOutcome::Open | JobOutcome::Abandoned => false,
        JobOutcome::Succeeded if objects::is_over(pod) => objects::runner_end(pod).is_none_or(|end| end.exit_code != 0),
        JobOutcome::Succeeded => objects::disruption(pod).is_some(),
        JobOutcome::Failed => match job_outcome::last_exit(job) {
            Some(exit) => exit.pod != name(&pod.metadata),
            None => restarts::loss(pod).is_some() && restarts::is_replaced(job, pod),
        },
    }
}

/// Applies a cancel to the run. An ending that came first stands: one that the runner recorded, or that of a pod which
/// the cancel never reached.
fn as_cancelled(run: RunStatus, pod: Option<&Pod>) -> RunStatus {
    let was_spared = pod.is_some_and(|pod| {
        pod.metadata.deletion_timestamp.is_none() && annotation(&pod.metadata, names::CANCEL).is_none()
    });
    match run.state {
        State::Running if run.recorded && was_spared => RunStatus {
            reason: Some(ReasonCode::Stopping.because("it was cancelled, but that did not reach its pod")),
            remedy: Some("`sweep cancel` it again".to_owned()),
            ..run
        },
        State::Running => RunStatus { reason: Some(ReasonCode::Stopping.because("being cancelled")), ..run },
        State::Succeeded | State::Cancelled => run,
        State::Failed | State::Unknown if run.recorded || was_spared => run,
        _ => run.inferred_cancelled(),
    }
}

fn records_of(pod: Option<&Pod>, evidence: &Evidence) -> Records {
    let mut records = pod.and_then(|pod| evidence.logs.get(name(&pod.metadata))).cloned().unwrap_or_default();
    records.read(pod.and_then(objects::termination_message).unwrap_or_default().as_bytes());
    records
}
