//! What Jobs and pods say about themselves, each as one small question.

use std::collections::HashSet;
use std::time::Duration;

use k8s_openapi::api::batch::v1::{Job, JobCondition};
use k8s_openapi::api::core::v1::{
    Container, ContainerState, ContainerStateTerminated, ContainerStatus, Pod, PodCondition, PodSpec,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::render::names;
use crate::model::run::Recipient;

pub fn name(metadata: &ObjectMeta) -> &str {
    metadata.name.as_deref().unwrap_or_default()
}

pub fn annotation<'a>(metadata: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    metadata.annotations.as_ref()?.get(key).map(String::as_str)
}

pub fn label<'a>(metadata: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    metadata.labels.as_ref()?.get(key).map(String::as_str)
}

pub fn age_seconds(metadata: &ObjectMeta, now_millis: i64) -> i64 {
    metadata.creation_timestamp.as_ref().map_or(0, |created| now_millis / 1000 - created.0.as_second())
}

pub fn job_condition<'a>(job: &'a Job, kind: &str) -> Option<&'a JobCondition> {
    job.status
        .as_ref()?
        .conditions
        .as_ref()?
        .iter()
        .find(|condition| condition.type_ == kind && condition.status == "True")
}

/// Only a condition ends a Job: one with failed pods may still be making more.
pub fn has_ended(job: &Job) -> bool {
    ["Complete", "Failed"].iter().any(|kind| job_condition(job, kind).is_some())
}

pub fn handed_to(job: &Job) -> Option<Recipient> {
    Recipient::parse(annotation(&job.metadata, names::HANDED_TO)?)
}

pub fn may_make_pods(job: &Job) -> bool {
    !has_ended(job) && handed_to(job).is_none()
}

pub fn is_suspended(job: &Job) -> bool {
    job.spec.as_ref().and_then(|spec| spec.suspend).unwrap_or(false)
}

pub fn is_indexed(job: &Job) -> bool {
    annotation(&job.metadata, names::SHARDS).is_some()
}

/// Returns how many pods the Job would have at work if nothing stood in its way.
pub fn pods_wanted(job: &Job) -> usize {
    let (Some(spec), Some(status)) = (&job.spec, &job.status) else { return 1 };
    let completions = spec.completions.unwrap_or(1);
    // `status.failed` also counts the pods that were replaced.
    let failed = index_set(status.failed_indexes.as_ref(), completions.max(0) as usize);
    let left = completions - status.succeeded.unwrap_or(0) - failed.into_iter().filter(|failed| *failed).count() as i32;
    left.min(spec.parallelism.unwrap_or(1)).max(1) as usize
}

/// Returns the words of all of a Job's cancel lists: run indices, or `all`.
pub fn cancelled(job: &Job) -> HashSet<&str> {
    let lists = job.metadata.annotations.iter().flatten().filter(|(key, _)| key.starts_with(names::CANCEL));
    lists.flat_map(|(_, list)| list.split(' ')).collect()
}

/// Returns whether the words from `cancelled` include the run.
pub fn is_cancelled(cancelled: &HashSet<&str>, index: usize) -> bool {
    !cancelled.is_empty() && (cancelled.contains("all") || cancelled.contains(&*index.to_string()))
}

/// Reads `0,2-4`, as `completedIndexes` is written.
pub fn index_set(text: Option<&String>, length: usize) -> Vec<bool> {
    let mut set = vec![false; length];
    for range in text.into_iter().flat_map(|text| text.split(',')) {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        if let (Ok(first), Ok(last)) = (first.parse::<usize>(), last.parse::<usize>()) {
            set.iter_mut().take(last.saturating_add(1)).skip(first).for_each(|member| *member = true);
        }
    }
    set
}

/// Returns the name of the pod's JobSet or Run:ai workload, or else the uid of its Job.
pub fn owner(pod: &Pod) -> Option<&str> {
    let job = || Some(&*pod.metadata.owner_references.as_ref()?.iter().find(|owner| owner.kind == "Job")?.uid);
    label(&pod.metadata, names::OWNER_LABEL).or_else(job)
}

/// Returns which of its Job's containers this pod is.
pub fn completion_index(pod: &Pod) -> usize {
    annotation(&pod.metadata, "batch.kubernetes.io/job-completion-index")
        .and_then(|index| index.parse().ok())
        .unwrap_or(0)
}

/// Returns how long the slowest of these pods may take to stop.
pub fn longest_grace<'a>(pods: impl IntoIterator<Item = &'a Pod>) -> Duration {
    let seconds = pods.into_iter().filter_map(|pod| pod.spec.as_ref()?.termination_grace_period_seconds).max();
    Duration::from_secs(seconds.unwrap_or(0).unsigned_abs())
}

/// Returns the name of the runner's container, given the metadata of a Job's pod template.
pub fn runner_name(metadata: &ObjectMeta) -> &str {
    annotation(metadata, names::RUNNER_CONTAINER).unwrap_or("runs")
}

/// Returns the name of the runner's container. Run:ai chooses that name itself, so there the container is found by its
/// variables.
pub fn runner_of(pod: &Pod) -> &str {
    let is_runner = |container: &&Container| container.env.iter().flatten().any(|own| own.name == "SWEEP_LAUNCH_ID");
    let by_variables = || Some(&*pod.spec.as_ref()?.containers.iter().find(is_runner)?.name);
    annotation(&pod.metadata, names::RUNNER_CONTAINER).or_else(by_variables).unwrap_or("runs")
}

/// Returns the state of the runner's container. If that was restarted within its pod, as an interactive workload's is,
/// this is the state that it ended in before.
pub fn runner_state(pod: &Pod) -> Option<&ContainerState> {
    let (statuses, runner) = (pod.status.as_ref()?.container_statuses.as_ref()?, runner_of(pod));
    let status = statuses.iter().find(|status| status.name == runner)?;
    let state = status.state.as_ref()?;
    let has_had_its_turn = || match pod.spec.as_ref().and_then(|spec| spec.restart_policy.as_deref()) {
        Some("Always") => state.terminated.is_none(),
        Some("OnFailure") => state.waiting.is_some(),
        _ => false,
    };
    match &status.last_state {
        Some(last) if last.terminated.is_some() && has_had_its_turn() => Some(last),
        _ => Some(state),
    }
}

pub fn runner_end(pod: &Pod) -> Option<&ContainerStateTerminated> {
    runner_state(pod)?.terminated.as_ref()
}

pub fn termination_message(pod: &Pod) -> Option<&str> {
    runner_end(pod)?.message.as_deref()
}

/// Returns whether the termination message may be cut. The kubelet keeps 4,096 bytes of a termination message, and 12
/// KiB for all containers of a pod.
pub fn may_be_cut(pod: &Pod) -> bool {
    let count = |spec: &PodSpec| spec.containers.len() + spec.init_containers.as_ref().map_or(0, Vec::len);
    let room = (12 * 1024 / pod.spec.as_ref().map_or(1, count).max(1)).min(4096);
    termination_message(pod).is_some_and(|message| message.len() + 96 > room)
}

pub const LOST_WITH_NODE: &str = "lost with its node";

/// Returns how the cluster took the pod away, if it did.
pub fn disruption(pod: &Pod) -> Option<&'static str> {
    Some(match pod_condition(pod, "DisruptionTarget", "True")?.reason.as_deref() {
        Some("PreemptionByScheduler") => "preempted",
        Some("DeletionByTaintManager" | "DeletionByPodGC") => LOST_WITH_NODE,
        _ => "evicted",
    })
}

/// Returns whether the runner has ended and another container has not.
pub fn is_held_by_sidecar(pod: &Pod) -> bool {
    let mut statuses = pod.status.iter().flat_map(|status| &status.container_statuses).flatten();
    runner_end(pod).is_some()
        && statuses.any(|status| status.state.as_ref().is_some_and(|state| state.running.is_some()))
}

pub fn is_running(pod: &Pod) -> bool {
    !is_over(pod) && runner_state(pod).is_some_and(|state| state.running.is_some())
}

/// Returns whether the runner has ended, or now never will start.
pub fn is_over(pod: &Pod) -> bool {
    has_final_phase(pod) || runner_end(pod).is_some()
}

/// Returns whether the pod has ended before its runner started, as one does that its node rejects.
pub fn has_never_started(pod: &Pod) -> bool {
    phase(pod) == "Failed" && runner_state(pod).is_none_or(|state| state.waiting.is_some())
}

/// Returns the statuses of all the pod's containers, with its init containers first.
pub fn container_statuses(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    let lists = pod.status.iter().flat_map(|status| [&status.init_container_statuses, &status.container_statuses]);
    lists.flatten().flatten()
}

/// A Job counts a pod as active until the pod has a final phase.
pub fn has_final_phase(pod: &Pod) -> bool {
    matches!(phase(pod), "Succeeded" | "Failed")
}

pub fn phase(pod: &Pod) -> &str {
    pod.status.as_ref().and_then(|status| status.phase.as_deref()).unwrap_or_default()
}

pub fn pod_condition<'a>(pod: &'a Pod, kind: &str, status: &str) -> Option<&'a PodCondition> {
    pod.status
        .as_ref()?
        .conditions
        .as_ref()?
        .iter()
        .find(|condition| condition.type_ == kind && condition.status == status)
}

/// Returns whether the runner has ended its report with a list of all its runs. The log then has more on each.
pub fn has_summary(pod: &Pod) -> bool {
    termination_message(pod).is_some_and(|text| text.contains("#sweep/1 runs="))
}
