//! What a Run:ai workload says about its container. Its own status is not documented, so its pods speak for it.

pub mod cancel;

use k8s_openapi::api::batch::v1::{Job, JobSpec, JobStatus};
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde_json::Value;

use crate::model::error::{Diagnostic, Result};
use crate::model::run::record::FAILURE_CODES;
use crate::model::run::{Destination, ReasonCode, RunStatus, State};
use crate::planner::spec::{Spec, TargetName};
use crate::targets::kubernetes::client::Client;
use crate::targets::kubernetes::render::Kind;
use crate::targets::kubernetes::render::runai::workload_kind;
use crate::targets::kubernetes::workload::{Workload, ending};
use crate::targets::kubernetes::{kinds, objects};

/// A workload waits for its turn as a pending pod, so one that has none at this age has lost it or will get none.
const CONTROLLER_SECONDS: i64 = 120;

pub fn read(kind: Kind, text: &str) -> serde_json::Result<Workload> {
    #[derive(Deserialize)]
    struct RunaiWorkload {
        metadata: ObjectMeta,
        #[serde(default)]
        spec: Value,
    }
    let RunaiWorkload { metadata, spec } = serde_json::from_str(text)?;
    let spec = JobSpec {
        backoff_limit: Some(spec["backoffLimit"]["value"].as_i64().unwrap_or(0) as i32),
        suspend: spec["active"]["value"].as_bool().map(|is_active| !is_active),
        ..JobSpec::default()
    };
    Ok(Workload::new(kind, Job { metadata, spec: Some(spec), status: None }))
}

/// Returns whether the workload has succeeded, or `None` while it may make another pod. A pod that was preempted is
/// replaced, and does not count as a failure.
fn outcome(workload: &Workload, pods: &[&Pod]) -> Option<bool> {
    let exit_code = |pod: &Pod| objects::runner_end(pod).map(|end| end.exit_code);
    let was_preempted = |pod: &Pod| {
        let was_taken = pod.metadata.deletion_timestamp.is_some() || objects::disruption(pod).is_some();
        was_taken && !exit_code(pod).is_some_and(|code| FAILURE_CODES.contains(&code))
    };
    let failures = pods.iter().filter(|pod| objects::is_over(pod) && !was_preempted(pod)).count();
    let limit = workload.job.spec.as_ref()?.backoff_limit? as usize;
    let has_succeeded = pods.iter().any(|pod| exit_code(pod) == Some(0));
    let has_failed = failures > limit && pods.iter().all(|pod| objects::is_over(pod));
    if has_succeeded || has_failed { Some(has_succeeded) } else { None }
}

pub fn with_pods(workload: &Workload, pods: &[&Pod], age_seconds: i64) -> Workload {
    let lacks_children = pods.is_empty() && age_seconds > CONTROLLER_SECONDS && !objects::is_suspended(&workload.job);
    let conditions = outcome(workload, pods).map(|has_succeeded| vec![ending(has_succeeded)]);
    let mut workload = Workload { lacks_children, ..workload.clone() };
    workload.job.status = Some(JobStatus { conditions, ..JobStatus::default() });
    workload
}

pub fn explain(workload: &Workload, runs: Vec<RunStatus>) -> Vec<RunStatus> {
    let explain = |run: RunStatus| match run.state {
        State::Queued if workload.lacks_children => RunStatus {
            remedy: Some(format!("`runai describe job {}` tells which", workload.name())),
            ..run.inferred(
                State::Unknown,
                ReasonCode::OutcomeLost,
                "its workload has no pod: that is gone, or was never made",
            )
        },
        _ => run,
    };
    runs.into_iter().map(explain).collect()
}

/// An interactive container is started again when it ends, so its pod never lets go of the node.
pub fn lingering(workload: &Workload, pods: &[&Pod]) -> Option<Diagnostic> {
    let holds = |pod: &&Pod| {
        objects::is_over(pod) && !objects::has_final_phase(pod) && pod.metadata.deletion_timestamp.is_none()
    };
    (workload.kind == Kind::Interactive && pods.iter().any(holds)).then(|| {
        Diagnostic::warning(format!(
            "the interactive workload {} keeps its node after its runs have ended",
            workload.name()
        ))
        .hint("`sweep delete` frees it")
    })
}

/// Returns whether the cluster serves the kind of workload that this sweep would be.
pub async fn has_runai_workloads(client: &Client, spec: &Spec) -> Result<bool> {
    Ok(client.target() == TargetName::Runai
        && kinds::served(client).await.map_err(|failure| client.error(failure))?.contains(&workload_kind(spec)))
}

/// `name` is that of the launch's first workload or Job. KAI has no `runai` command.
pub fn commands(spec: &Spec, destination: &Destination, name: &str) -> Option<Vec<String>> {
    let project =
        destination.namespace.strip_prefix("runai-").map(|project| format!(" -p {project}")).unwrap_or_default();
    (spec.target == TargetName::Runai && !spec.is_for_kai()).then(|| {
        vec![
            format!("runai list jobs{project}"),
            format!("runai describe job {name}{project}"),
            format!("runai logs {name}{project}"),
            format!("runai exec {name}{project} -it -- sh"),
        ]
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_workload_without_a_pod_is_queued_at_first_and_then_unknown() {
        let workload = read(Kind::Training, &json!({ "metadata": { "name": "w" } }).to_string()).unwrap();
        let member = crate::model::run::Member {
            index: 0,
            id: crate::model::run::RunId([0; 6]),
            environment_hash: 0,
            earlier_attempts: 0,
            reset_output_dir: false,
        };
        let look = |age| {
            let workload = with_pods(&workload, &[], age);
            let runs = workload.runs(&Default::default(), &[vec![member]], &[], &Default::default());
            (runs[0].state, workload.is_active(&[], &runs))
        };
        assert_eq!([look(5), look(500)], [(State::Queued, true), (State::Unknown, false)]);
    }
}
