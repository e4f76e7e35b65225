//! Asks about Kueue's objects, in whichever version the cluster serves them.

use serde_json::Value;

use super::client::{Client, Request, Resource};
use super::failure::Failure;
use crate::error::Diagnostic;

const VERSIONS: [&str; 2] = ["v1beta2", "v1beta1"];

/// A failure that `lacks_kind` means that no version is served.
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

/// Anyone may ask this, whereas a kind that is not there is refused to those without rights on it.
pub async fn is_absent(client: &Client) -> bool {
    client.send(&Request::path("apis/kueue.x-k8s.io")).await.is_err_and(|failure| failure.lacks_kind())
}

pub async fn queue(client: &Client, name: &str) -> Result<Value, Failure> {
    ask("localqueues", async |queues| client.fetch(&Request::get(queues, name)).await).await
}

/// Kueue takes a Job for a queue that does not exist, and leaves it suspended for ever.
pub async fn check_queue(client: &Client, name: &str) -> Option<Diagnostic> {
    let failure = queue(client, name).await.err().filter(|failure| failure.code() == Some(404))?;
    Some(match failure.lacks_kind() {
        true => Diagnostic::warning("this cluster has no Kueue, so `kubernetes.queue` holds nothing back"),
        false => {
            Diagnostic::warning(format!("there is no LocalQueue `{name}` here, so the Jobs will wait until there is"))
                .hint("check `kubernetes.queue` against `kubectl get localqueues`")
        }
    })
}
