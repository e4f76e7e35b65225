//! Asks the server, before anything is made, whether it would take a launch.

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::client::{CONCURRENCY, Client, Request, Resource};
use super::failure::Failure;
use super::kinds::{naming_absence, resource_of};
use crate::error::{Diagnostic, Diagnostics, Result};
use crate::render::kubernetes::{Kind, Manifest};

pub const KUEUE_VERSIONS: [&str; 2] = ["v1beta2", "v1beta1"];

pub async fn check(
    client: &Client,
    manifests: &[Manifest],
    queue: Option<&str>,
    diagnostics: &mut Diagnostics,
) -> Result<()> {
    let config_map = manifests.iter().find(|manifest| manifest.kind == Kind::ConfigMap);
    let samples = manifests.iter().filter(|manifest| manifest.is_sample).chain(config_map);
    let objects = stream::iter(samples).map(|sample| check_one(client, sample)).buffered(CONCURRENCY).try_concat();
    let (found, about_queue) = tokio::join!(objects, check_queue(client, queue));
    found
        .map_err(|failure| client.error(failure))?
        .into_iter()
        .chain(about_queue)
        .for_each(|found| diagnostics.push(found));
    Ok(())
}

/// A Job's dry run says nothing about whether its pods would be admitted, so a Pod is tried too.
async fn check_one(client: &Client, manifest: &Manifest) -> Result<Vec<Diagnostic>, Failure> {
    let request = Request::create(resource_of(manifest.kind), &manifest.json).with("dryRun", "All");
    let pod = async {
        let object: Value = serde_json::from_str(&manifest.json).unwrap_or_default();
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
        Err(failure) => return Err(naming_absence(manifest.kind, failure)),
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

/// Wherever in the object its kind has them.
pub fn pod_templates(object: &Value) -> Vec<&Value> {
    match object {
        _ if object["spec"]["containers"].is_array() => vec![object],
        Value::Object(fields) => fields.values().flat_map(pod_templates).collect(),
        Value::Array(items) => items.iter().flat_map(pod_templates).collect(),
        _ => Vec::new(),
    }
}

pub async fn try_pod(client: &Client, job_name: &str, template: &Value) -> Result<(), Failure> {
    let (labels, annotations) = (&template["metadata"]["labels"], &template["metadata"]["annotations"]);
    let metadata = json!({ "generateName": format!("{job_name}-"), "labels": labels, "annotations": annotations });
    let pod = json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"] }).to_string();
    client.send(&Request::create(Resource::Pods, &pod).with("dryRun", "All")).await.map(drop)
}

/// Kueue takes a Job for a queue that does not exist, and leaves it suspended for ever.
async fn check_queue(client: &Client, queue: Option<&str>) -> Option<Diagnostic> {
    let queue = queue?;
    for version in KUEUE_VERSIONS {
        match client.send(&Request::get(Resource::Kueue(version, "localqueues"), queue)).await {
            Err(failure) if failure.code() == Some(404) && failure.message().contains(&format!("\"{queue}\"")) => {
                let warning = Diagnostic::warning(format!(
                    "there is no LocalQueue `{queue}` here, so the Jobs will wait until there is"
                ));
                return Some(warning.hint("check `kubernetes.queue` against `kubectl get localqueues`"));
            }
            Err(failure) if failure.code() == Some(404) => {}
            _ => return None,
        }
    }
    Some(Diagnostic::warning("this cluster has no Kueue, so `kubernetes.queue` holds nothing back"))
}
