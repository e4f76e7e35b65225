//! Asks the server, before anything is made, whether it would take a launch.

use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use serde_json::{Value, json};

use super::admission::try_pod;
use super::client::{CONCURRENCY, Client, Request, Resource};
use super::failure::Failure;
use super::kinds::{self, explain_missing_kind, resource_of};
use super::render::{Kind, Manifest, names};
use super::{kueue, secrets, steerer};
use crate::model::error::{Diagnostic, Diagnostics, ErrorKind, Result};
use crate::planner::plan::Batch;

/// Tries the objects, and looks up the queue and the Secrets that the sweep names.
pub async fn validate_on_server(
    client: &Client,
    batch: &Batch,
    manifests: &[Manifest],
    diagnostics: &mut Diagnostics,
) -> Result<()> {
    let settings = &batch.plan.spec.kubernetes;
    let (about_objects, about_queue, about_priority, required_secrets, steering_rights) = tokio::join!(
        dry_run_objects(client, batch, manifests),
        async { kueue::check_queue(client, &settings.queue.as_ref()?.0).await },
        async { kueue::check_priority(client, &settings.queue_priority.as_ref()?.0).await },
        secrets::check_required(client, batch),
        steerer::check_rights(client, batch),
    );
    steering_rights?;
    about_objects?.into_iter().chain(about_queue).chain(about_priority).for_each(|found| diagnostics.push(found));
    required_secrets
}

/// Has the server try one object of each sort, and returns its warnings.
pub async fn dry_run_objects(client: &Client, batch: &Batch, manifests: &[Manifest]) -> Result<Vec<Diagnostic>> {
    let config_map = manifests.iter().find(|manifest| manifest.kind == Kind::ConfigMap);
    let samples = manifests.iter().filter(|manifest| manifest.is_sample).chain(config_map);
    let (id, selector) = (&batch.header.id, names::selector(&batch.header.id));
    let (warnings, own_secret, steering_job, neighbours) = tokio::join!(
        stream::iter(samples).map(|sample| check_one(client, sample)).buffered(CONCURRENCY).try_concat(),
        secrets::check_own(client, batch),
        steerer::check_job(client, batch, manifests),
        kinds::neighbours(client, &selector)
    );
    if let Some(other) = neighbours.first() {
        return Err(Diagnostic::error(format!("the {other} target has a launch `{id}` in this namespace"))
            .kind(ErrorKind::Conflict)
            .hint(format!("choose another id, or `sweep delete {id} --target {other}` first"))
            .into());
    }
    let warnings = warnings.map_err(|failure| client.error(failure))?;
    steering_job?;
    own_secret.map(|()| warnings)
}

/// A Job's dry run says nothing about whether its pods would be admitted, so a Pod is tried too.
async fn check_one(client: &Client, manifest: &Manifest) -> Result<Vec<Diagnostic>, Failure> {
    let request = Request::create(resource_of(manifest.kind), &manifest.json).with("dryRun", "All");
    let pod = async {
        let object: Value = serde_json::from_str(&manifest.json).unwrap_or_default();
        // A Job that hands over its runs makes no pod.
        if object["metadata"]["annotations"].get(names::HANDED_TO).is_some() {
            return Ok(());
        }
        for template in pod_templates(&object) {
            try_pod(client, &manifest.name, template).await?;
        }
        Ok::<_, Failure>(())
    };
    let (object, pod) = tokio::join!(client.send(&request), pod);
    let mut found: Vec<Diagnostic> = match object {
        Ok(reply) => {
            reply.warnings.iter().map(|warning| Diagnostic::warning(format!("the cluster says: {warning}"))).collect()
        }
        Err(failure) if failure.already_exists() => Vec::new(),
        Err(failure) => return Err(explain_missing_kind(manifest.kind, failure)),
    };
    match pod {
        Err(failure) if failure.exceeds_quota() => {
            found.push(Diagnostic::notice(format!("pods will wait for quota: {}", failure.cause())));
        }
        Err(failure) if failure.lacks_rights() => {
            found.push(Diagnostic::notice(
                "without the right to create pods, sweep cannot check that the cluster will admit them",
            ));
        }
        other => other?,
    }
    Ok(found)
}

/// Returns the pod templates, wherever in the object its kind keeps them.
pub fn pod_templates(object: &Value) -> Vec<&Value> {
    match object {
        _ if object["spec"]["containers"].is_array() => vec![object],
        Value::Object(fields) => fields.values().flat_map(pod_templates).collect(),
        Value::Array(items) => items.iter().flat_map(pod_templates).collect(),
        _ => Vec::new(),
    }
}

/// Returns whether this user can make a launch's ConfigMaps and remove them again, and has quota for them.
pub async fn may_make_config_maps(client: &Client) -> bool {
    let object = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "generateName": "sweep-" } });
    let object = object.to_string();
    let create = Request::create(Resource::ConfigMaps, &object).with("dryRun", "All");
    let list = Request::get(Resource::ConfigMaps, "").with("limit", 1).only_metadata();
    let delete = Request::new(Method::DELETE, Resource::ConfigMaps, "sweep-has-no-such-object").with("dryRun", "All");
    let (created, listed, deleted) = tokio::join!(client.send(&create), client.send(&list), client.send(&delete));
    created.is_ok() && listed.is_ok() && !deleted.is_err_and(|failure| failure.lacks_rights())
}
