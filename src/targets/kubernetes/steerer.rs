//! Checks that a launch can be steered on this cluster, and says why its steering Job does not run.

use futures::future::join_all;
use http::Method;
use itertools::Itertools;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use super::admission::try_pod;
use super::client::{CORE, Client, Request, Resource};
use super::failure::Failure;
use super::render::steerer::{CONTAINER, service_account};
use super::render::{Kind, Manifest, names};
use super::{access, listing, note, objects, states, waiting};
use crate::model::error::{Diagnostic, ErrorKind, Result};
use crate::model::run::{Header, SteeringNote};
use crate::planner::plan::Batch;

pub const CONFIG_MAP_VERBS: [&str; 5] = ["create", "get", "list", "patch", "delete"];
/// Before this age, a Job that has no pod is just the cluster at work.
const SETTLING_SECONDS: i64 = 3;

/// The note and the inboxes are ConfigMaps. A server that will not tell about rights is given the benefit of the doubt.
pub async fn check_rights(client: &Client, batch: &Batch) -> Result<(), Diagnostic> {
    if batch.header.steering.is_none() || batch.header.batch.number > 0 {
        return Ok(());
    }
    let answers = join_all(CONFIG_MAP_VERBS.map(|verb| access::may(client, verb, Resource::ConfigMaps))).await;
    let denied = CONFIG_MAP_VERBS.iter().zip(answers).filter(|(_, answer)| matches!(answer, Ok(false)));
    let denied = denied.map(|(verb, _)| verb).join(", ");
    if denied.is_empty() {
        return Ok(());
    }
    let namespace = &client.destination.namespace;
    Err(Diagnostic::error(format!("steering needs ConfigMaps, and you may not {denied} them in `{namespace}`"))
        .kind(ErrorKind::Denied)
        .hint("ask for the Role `sweep-extras` in docs/targets/kubernetes.md, or choose another `-n`"))
}

/// Has the server try the steering Job and its pod, if `manifests` have one.
pub async fn check_job(client: &Client, batch: &Batch, manifests: &[Manifest]) -> Result<(), Diagnostic> {
    let Some(manifest) = manifests.last().filter(|manifest| manifest.kind == Kind::Steerer) else { return Ok(()) };
    let (spec, object) = (&batch.plan.spec, serde_json::from_str::<Value>(&manifest.json).unwrap_or_default());
    let account = service_account(spec);
    let look_up = Request::get(Resource::Other(CORE, "serviceaccounts"), account).only_metadata();
    let create = Request::create(Resource::Jobs, &manifest.json).with("dryRun", "All");
    // A user may have the right to look the account up, or the right to try a pod, which needs the account.
    let (found, job, pod) = tokio::join!(
        client.send(&look_up),
        client.send(&create),
        try_pod(client, &manifest.name, &object["spec"]["template"])
    );
    let names_account = |failure: &Failure| failure.message().contains("serviceaccount") && !failure.lacks_rights();
    if found.is_err_and(|failure| failure.code() == Some(404)) || pod.as_ref().is_err_and(names_account) {
        let namespace = &client.destination.namespace;
        return Err(Diagnostic::error(format!(
            "there is no service account `{account}` in `{namespace}` to steer with"
        ))
        .kind(ErrorKind::Refused)
        .at(spec.steering.image.as_ref().map(|image| &image.span))
        .hint("make it with its Role, as docs/targets/kubernetes.md shows, or set `steer.service_account`"));
    }
    let of_job = job.err().filter(|failure| !failure.already_exists());
    let of_pod = pod.err().filter(|failure| !failure.lacks_rights() && !failure.exceeds_quota());
    let Some(failure) = of_job.or(of_pod) else { return Ok(()) };
    let error = failure.with_remedy("take out [steer] to steer from this machine").explain(&client.destination);
    Err(Diagnostic { message: format!("cannot make the steering Job: {}", error.message), ..error })
}

/// Returns a warning if the launch needs its steering Job, and that has no pod at work. This is best effort.
pub async fn trouble(client: &Client, launch: &Header) -> Option<Diagnostic> {
    let selector = names::steerer_selector(&launch.id);
    let (jobs, _) = client.list::<Job>(Request::select(Method::GET, Resource::Jobs, &selector).once()).await.ok()?;
    let job = jobs.first().filter(|job| objects::job_condition(job, "Complete").is_none())?;
    let pods = listing::list_pods(client, &selector).await.ok()?;
    if pods.iter().any(|pod| objects::phase(pod) == "Running") {
        return None;
    }
    let why = match explain(job, &pods.iter().collect_vec()) {
        Some(why) => why,
        None => format!("cannot start: {}", refusal_of_pod(client, job, &pods).await?.cause()),
    };
    let note = note::read(client, launch).await.ok()?;
    if note.is_some_and(|note| SteeringNote::from_json(&note.text).is_ok_and(|note| note.end.is_some())) {
        return None;
    }
    let name = objects::name(&job.metadata);
    let hint = format!("`sweep steer {}` steers from here; see [steer] and `kubectl describe job {name}`", launch.id);
    Some(Diagnostic::warning(format!("the steering Job {why}")).hint(hint))
}

/// Returns what the Job and its pods, of which none runs, say themselves.
fn explain(job: &Job, pods: &[&Pod]) -> Option<String> {
    let failed =
        pods.iter().copied().filter(|pod| objects::phase(pod) == "Failed" && objects::disruption(pod).is_none());
    let last_failure = states::latest(&failed.collect_vec()).and_then(last_words);
    if let Some(condition) = objects::job_condition(job, "Failed") {
        return Some(format!("has failed: {}", last_failure.or(condition.message.clone())?));
    }
    if objects::is_suspended(job) {
        return Some("is suspended, as a queue keeps it until there is room".to_owned());
    }
    let pending = pods.iter().find(|pod| objects::phase(pod) == "Pending");
    match pending.and_then(|pod| waiting::of_pod(pod, None).into_words()) {
        Some(why) => Some(format!("cannot start: {why}")),
        None => last_failure.map(|why| format!("has failed, and starts again: {why}")),
    }
}

/// The kubelet puts the end of the log in the termination message.
fn last_words(pod: &Pod) -> Option<String> {
    let statuses = pod.status.as_ref()?.container_statuses.as_ref()?;
    let ended = statuses.iter().find(|status| status.name == CONTAINER)?.state.as_ref()?.terminated.as_ref()?;
    let mut lines = ended.message.as_deref().unwrap_or_default().lines();
    Some(match (ended.reason.as_deref(), lines.clone().rev().find_map(|line| line.strip_prefix("error: "))) {
        (Some("OOMKilled"), _) => "it ran out of memory".to_owned(),
        (_, Some(error)) => error.to_owned(),
        _ => format!(
            "exit code {}{}",
            ended.exit_code,
            lines.next_back().map(|line| format!(": {line}")).unwrap_or_default()
        ),
    })
}

/// A Job whose pods are refused says so only in events, but a dry run of its pod gives the same text.
async fn refusal_of_pod(client: &Client, job: &Job, pods: &[Pod]) -> Option<Failure> {
    let is_settled = objects::age_seconds(&job.metadata, client.now_millis()) >= SETTLING_SECONDS;
    if !is_settled || !pods.iter().all(objects::has_final_phase) {
        return None;
    }
    let refusal = try_pod(client, objects::name(&job.metadata), &json!(job.spec.as_ref()?.template)).await.err()?;
    (refusal.code() == Some(403) && !refusal.lacks_rights()).then_some(refusal)
}
