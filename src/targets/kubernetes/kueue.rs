//! Asks about Kueue's objects, in whichever version the cluster serves them.

use serde_json::{Value, json};

use super::client::{Client, Request, Resource};
use super::failure::Failure;
use super::render::{Kind, names};
use super::workload::Workload;
use super::{kinds, objects};
use crate::model::error::Diagnostic;

const VERSIONS: [&str; 2] = ["v1beta2", "v1beta1"];
/// A LocalQueue that does not exist.
const NO_QUEUE: &str = "sweep-cancelled";
pub const CHECK_QUEUE: &str = "check `kubernetes.queue` against `kubectl get localqueues`";
pub const CHECK_PRIORITY: &str = "check `kubernetes.queue_priority` against `kubectl get workloadpriorityclasses`";
pub const IF_INACTIVE: &str = "the queue is stopped or misconfigured: ask whoever runs it, or choose another";

/// Asks in each version in turn. A failure that `lacks_kind` means that no version is served.
pub async fn ask<T>(
    plural: &'static str,
    question: impl AsyncFn(Resource) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let [current, older] = VERSIONS.map(|version| Resource::Kueue(version, plural));
    match question(current).await {
        Err(failure) if failure.lacks_kind() => question(older).await,
        answer => answer,
    }
}

/// Returns whether Kueue's API group is missing. Anyone may ask that, whereas a request for a missing kind is refused
/// to users without rights on it.
pub async fn is_absent(client: &Client) -> bool {
    client.send(&Request::path("apis/kueue.x-k8s.io")).await.is_err_and(|failure| failure.lacks_kind())
}

pub async fn queue(client: &Client, name: &str) -> Result<Value, Failure> {
    ask("localqueues", async |queues| client.fetch(&Request::get(queues, name)).await).await
}

pub async fn cluster_queue(client: &Client, name: &str) -> Result<Value, Failure> {
    ask("clusterqueues", async |queues| client.fetch(&Request::get(queues, name).in_cluster()).await).await
}

pub async fn priority(client: &Client, name: &str) -> Result<Value, Failure> {
    ask("workloadpriorityclasses", async |classes| client.fetch(&Request::get(classes, name).in_cluster()).await).await
}

pub fn condition<'a>(object: &'a Value, kind: &str, holds: &str) -> Option<&'a Value> {
    let mut conditions = object["status"]["conditions"].as_array()?.iter();
    conditions.find(|condition| condition["type"] == kind && condition["status"] == holds)
}

/// Kueue takes a Job for a queue that does not exist, and leaves it suspended for ever.
pub async fn check_queue(client: &Client, name: &str) -> Option<Diagnostic> {
    let failure = queue(client, name).await.err().filter(|failure| failure.code() == Some(404))?;
    Some(match failure.lacks_kind() {
        true => Diagnostic::warning("this cluster has no Kueue, so `kubernetes.queue` holds nothing back"),
        false => {
            Diagnostic::warning(format!("there is no LocalQueue `{name}` here, so the Jobs will wait until there is"))
                .hint(CHECK_QUEUE)
        }
    })
}

/// Kueue also never starts a Job whose priority class does not exist, and makes no Workload that could say so.
pub async fn check_priority(client: &Client, name: &str) -> Option<Diagnostic> {
    priority(client, name).await.err().filter(|failure| failure.code() == Some(404) && !failure.lacks_kind())?;
    let warning = format!("there is no WorkloadPriorityClass `{name}`, so the Jobs will wait until there is");
    Some(Diagnostic::warning(warning).hint(CHECK_PRIORITY))
}

/// Keeps a workload that is cancelled while it waits from blocking a strict queue, or preempting others when its turn
/// comes. A Job that wants no pods is admitted at once, and meets its deadline. A JobSet cannot shrink, so it leaves
/// the queue.
pub async fn withdraw(client: &Client, workload: &Workload) {
    if !objects::is_suspended(&workload.job) || objects::label(&workload.job.metadata, names::QUEUE_LABEL).is_none() {
        return;
    }
    let change = match workload.kind {
        Kind::Job => {
            json!({ "metadata": { "annotations": { names::MIN_PARALLELISM: null } }, "spec": { "parallelism": 0 } })
        }
        _ => json!({ "metadata": { "labels": { names::QUEUE_LABEL: NO_QUEUE } } }),
    };
    // Kueue refuses this if it has just admitted it. The deadline holds either way.
    client.patch(kinds::resource_of(workload.kind), workload.name(), &change).await.ok();
}
