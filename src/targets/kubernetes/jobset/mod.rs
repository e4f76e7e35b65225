//! What a JobSet says about its container.

pub mod gang;
#[cfg(test)]
mod tests;

use k8s_openapi::api::batch::v1::{Job, JobCondition, JobStatus, JobTemplateSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;

use gang::Gang;

use crate::model::run::{Destination, ReasonCode, RunStatus, State};
use crate::targets::kubernetes::client::{Client, Resource};
use crate::targets::kubernetes::connect::GkeCluster;
use crate::targets::kubernetes::failure::Failure;
use crate::targets::kubernetes::objects::{self, annotation};
use crate::targets::kubernetes::render::{Kind, names};
use crate::targets::kubernetes::workload::{Workload, ending};

/// By this age, a controller that runs has made a set's Jobs.
const CONTROLLER_SECONDS: i64 = 15;

#[derive(Deserialize)]
struct JobSet {
    metadata: ObjectMeta,
    #[serde(default)]
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    replicated_jobs: Vec<Replicated>,
    suspend: Option<bool>,
    ttl_seconds_after_finished: Option<i32>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Replicated {
    name: String,
    template: JobTemplateSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Vec<JobCondition>,
    restarts: u32,
}

/// Reads a JobSet as its first Job, which is the one with the runners.
pub fn read(text: &str) -> serde_json::Result<Workload> {
    let JobSet { metadata, spec: set, status } = serde_json::from_str(text)?;
    let Replicated { name, template } = set.replicated_jobs.into_iter().next().unwrap_or_default();
    let mut spec = template.spec.unwrap_or_default();
    (spec.suspend, spec.ttl_seconds_after_finished) = (set.suspend, set.ttl_seconds_after_finished);
    let workers = annotation(&metadata, names::WORKERS).and_then(|workers| workers.parse().ok());
    let per_job = spec.completions.unwrap_or(1) as usize;
    let gang = workers.filter(|workers| (1..=10_000_000).contains(workers)).map(|workers| Gang {
        job: name,
        workers,
        per_job,
        restarts: status.restarts,
    });
    let as_a_jobs = |condition: JobCondition| match (condition.type_.as_str(), condition.status.as_str()) {
        ("Completed", "True") => Some(ending(true)),
        ("Failed", "True") => Some(condition),
        _ => None,
    };
    let conditions = Some(status.conditions.into_iter().filter_map(as_a_jobs).collect());
    let job = Job { metadata, spec: Some(spec), status: Some(JobStatus { conditions, ..JobStatus::default() }) };
    Ok(Workload { gang, ..Workload::new(Kind::JobSet, job) })
}

/// Adds what a JobSet's Job says. A set of one pod takes that Job's conditions, which have the runner's exit code.
/// `child` is any of the set's Jobs.
pub fn with_job(set: &Workload, child: Option<&Job>, age_seconds: i64) -> Workload {
    let child = child.filter(|child| child.metadata.creation_timestamp >= set.job.metadata.creation_timestamp);
    let mut set = Workload { lacks_children: child.is_none() && age_seconds > CONTROLLER_SECONDS, ..set.clone() };
    if let Some(child) =
        child.filter(|child| set.gang.is_none() && (objects::has_ended(child) || !objects::has_ended(&set.job)))
    {
        let conditions = child.status.as_ref().and_then(|status| status.conditions.clone());
        set.job.status = Some(JobStatus { conditions, ..JobStatus::default() });
    }
    set
}

pub fn explain(set: &Workload, mut runs: Vec<RunStatus>) -> Vec<RunStatus> {
    for run in runs.iter_mut().filter(|run| set.lacks_children && run.state == State::Queued && run.reason.is_none()) {
        run.reason = Some(ReasonCode::Waiting.because("its JobSet has no Jobs"));
        run.remedy = Some("check that the JobSet controller runs; `kubectl describe jobset` has its events".to_owned());
    }
    runs
}

/// Returns the names of a set's Jobs. A set has no deadline of its own, and fails with the first of its Jobs to reach
/// one.
pub async fn job_names(client: &Client, set: &Workload) -> Result<Vec<String>, Failure> {
    let jobs = client.list_metadata(Resource::Jobs, &format!("{}={}", names::OWNER_LABEL, set.name())).await?;
    Ok(jobs.into_iter().map(|job| job.name).collect())
}

/// Returns the console's page for the set's Service, which lists its pods.
pub fn console_link(destination: &Destination, set: &str) -> Option<String> {
    let GkeCluster { project, location, name } = GkeCluster::of_context(destination.context.as_ref()?)?;
    let path = format!("{location}/{name}/{}/{set}", destination.namespace);
    Some(format!("https://console.cloud.google.com/kubernetes/service/{path}/details?project={project}"))
}
