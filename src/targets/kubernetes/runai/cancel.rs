//! Stops a workload's runs. Its pod cannot mount its own annotations, so the cancel list is written into it.

use std::time::Duration;

use futures::{StreamExt, stream};
use http::Method;
use k8s_openapi::api::core::v1::Pod;
use serde_json::json;
use tokio::time::timeout;

use crate::model::error::{self, Diagnostic, Diagnostics};
use crate::targets::kubernetes::cancellation::WorkloadCancellation;
use crate::targets::kubernetes::client::{CONCURRENCY, Client, Request};
use crate::targets::kubernetes::exec::{Ending, Process};
use crate::targets::kubernetes::failure::Failure;
use crate::targets::kubernetes::render::Kind;
use crate::targets::kubernetes::render::runai::INPUT;
use crate::targets::kubernetes::workload::{self, Workload};
use crate::targets::kubernetes::{kinds, listing, objects};

const PATIENCE: Duration = Duration::from_secs(30);

/// Writes the cancel lists into the pods, which works only if they are running. Where it fails, `end` still stops a
/// container that is cancelled whole.
pub async fn tell_all(
    client: &Client,
    selector: &str,
    cancellations: &[&WorkloadCancellation<'_>],
    diagnostics: &mut Diagnostics,
) -> error::Result<()> {
    let pods = listing::list_pods(client, selector).await.map_err(|failure| client.error(failure))?;
    let running = workload::by_owner(pods.iter().filter(|pod| objects::is_running(pod)));
    let tell_one = async |cancellation: &&WorkloadCancellation<'_>| {
        cancellation.is_delivered.set(match running.get(cancellation.job.workload.key()) {
            Some(pods) => tell(client, pods[0], &cancellation.list).await,
            None => false,
        });
    };
    stream::iter(cancellations).for_each_concurrent(CONCURRENCY, tell_one).await;

    let mut partial = cancellations.iter().filter(|cancellation| !cancellation.is_whole);
    if let Some(untold) = partial.clone().find(|cancellation| !cancellation.is_delivered.get()) {
        let message = format!("cannot cancel only some of the runs in the workload {}", untold.job.workload.name());
        let remedy = "that takes a pod that is running, and rights on pods/exec; or cancel all of its runs";
        return Err(Diagnostic::error(message).hint(remedy).into());
    }
    if partial.next().is_some() {
        diagnostics.push(Diagnostic::warning("if Run:ai preempts their container, these runs start again with it"));
    }
    Ok(())
}

/// Returns whether the list has arrived.
async fn tell(client: &Client, pod: &Pod, list: &str) -> bool {
    let script =
        format!("mkdir -p {INPUT} && cd {INPUT} && echo \"$1\" >next && mv next cancel && echo $$ ${{#1}} >bell");
    let write = async {
        let command = ["/bin/sh", "-c", &script, "sweep", list];
        let process = Process::start(client, objects::name(&pod.metadata), objects::runner_of(pod), &command).await;
        Some(process.ok()?.ending().await)
    };
    matches!(timeout(PATIENCE, write).await, Ok(Some(Ending::Succeeded)))
}

/// Suspends the workload, unless it has ended by itself, since suspending removes its pod and the log. An older Run:ai
/// can only delete it.
pub async fn end(client: &Client, workload: &Workload, pods: &[&Pod]) -> Result<(), Failure> {
    if workload.kind == Kind::Training && super::outcome(workload, pods).is_some() {
        return Ok(());
    }
    let (resource, name) = (kinds::resource_of(workload.kind), workload.name());
    let suspend = json!({ "spec": { "active": { "value": false } } }).to_string();
    let ended = match client.send(&Request::patch(resource, name, &suspend).with("fieldValidation", "Strict")).await {
        Err(failure) if matches!(failure.code(), Some(400 | 422)) => {
            client.send(&Request::new(Method::DELETE, resource, name).only_metadata()).await
        }
        other => other,
    };
    ended.map(drop).or_else(|failure| if failure.code() == Some(404) { Ok(()) } else { Err(failure) })
}
