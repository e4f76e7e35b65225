//! Whether a Job replaces a pod that has failed. The Job's own rules say so, whichever release or template wrote them.

use k8s_openapi::api::batch::v1::{Job, PodFailurePolicyRule};
use k8s_openapi::api::core::v1::{ContainerStatus, Pod};

use super::job_outcome;
use crate::targets::kubernetes::objects::{self, annotation, pod_condition};

const RAISE_LIMIT: &str = "`sweep retry` starts it again; `kubernetes.max_restarts` allows more";
const RAISE_RESOURCES: &str = "if its runs took what the node lacked, raise `resources.memory` or `resources.disk`";

fn meets(rule: &PodFailurePolicyRule, pod: &Pod) -> bool {
    let Some(codes) = &rule.on_exit_codes else {
        let mut wanted = rule.on_pod_conditions.iter().flatten();
        return wanted.any(|own| pod_condition(pod, &own.type_, &own.status).is_some());
    };
    let has_such_a_code = |container: &ContainerStatus| {
        let code = container.state.as_ref().and_then(|state| Some(state.terminated.as_ref()?.exit_code));
        codes.container_name.as_ref().is_none_or(|name| *name == container.name)
            && code.is_some_and(|code| code != 0 && codes.values.contains(&code) == (codes.operator == "In"))
    };
    objects::container_statuses(pod).any(has_such_a_code)
}

/// Returns the action of the first rule that the pod meets.
fn action<'a>(job: &'a Job, pod: &Pod) -> &'a str {
    let policy = job.spec.as_ref().and_then(|spec| spec.pod_failure_policy.as_ref());
    let rule = policy.and_then(|policy| policy.rules.iter().find(|rule| meets(rule, pod)));
    rule.map_or("Count", |rule| &rule.action)
}

fn limit(job: &Job) -> i32 {
    // Kubernetes' own default is six.
    job.spec.as_ref().and_then(|spec| spec.backoff_limit_per_index.or(spec.backoff_limit)).unwrap_or(6)
}

/// Returns whether the Job has no restart left for this pod. Only with a limit for each index does the pod itself tell.
fn is_last(job: &Job, pod: &Pod) -> bool {
    let earlier = annotation(&pod.metadata, "batch.kubernetes.io/job-index-failure-count");
    let earlier = earlier.and_then(|number| number.parse().ok()).unwrap_or(0);
    earlier >= limit(job) || job_outcome::has_reached_backoff_limit(job)
}

pub fn is_replaced(job: &Job, pod: &Pod) -> bool {
    match action(job, pod) {
        "Ignore" => true,
        "Count" => !is_last(job, pod),
        _ => false,
    }
}

/// Returns what the cluster did to the pod, in the kubelet's words if it has any. It completes "its container was".
pub fn loss(pod: &Pod) -> Option<String> {
    let status = pod.status.as_ref()?;
    let how = match (objects::disruption(pod), status.reason.as_deref()) {
        (Some(how), _) => how,
        // A pod that is over its own limit on disk is evicted without that condition.
        (None, Some("Evicted")) => "evicted",
        (None, Some(reason)) if reason != "DeadlineExceeded" && objects::has_never_started(pod) => {
            "rejected by its node"
        }
        _ => return None,
    };
    Some(status.message.as_ref().map_or(how.to_owned(), |message| format!("{how}: {}", message.trim())))
}

/// Returns the reason and the remedy for a lost pod that gets no successor.
pub fn last_loss(job: &Job, pod: &Pod) -> Option<(String, String)> {
    let loss = loss(pod)?;
    let was_short = pod.status.as_ref().is_some_and(|status| status.reason.as_deref() == Some("Evicted"));
    let remedy = if was_short { RAISE_RESOURCES } else { RAISE_LIMIT }.to_owned();
    Some(match limit(job) {
        limit @ 1.. if action(job, pod) == "Count" && is_last(job, pod) => {
            (format!("its container was lost {} times, and was last {loss}", i64::from(limit) + 1), remedy)
        }
        _ => (format!("its container was {loss}"), remedy),
    })
}

/// Does the same for a Job whose last pod is gone, as a preempted one is.
pub fn last_loss_without_pod(job: &Job) -> Option<(String, String)> {
    let why = format!("its container was lost {} times, and its last pod is gone", i64::from(limit(job)) + 1);
    (limit(job) > 0 && job_outcome::has_reached_backoff_limit(job)).then(|| (why, RAISE_LIMIT.to_owned()))
}
