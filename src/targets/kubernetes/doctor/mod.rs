//! Asks a cluster about each thing that a launch needs. It changes nothing, and what it may not see is `unknown`.

mod admission;
mod named;
mod rights;
pub(super) mod room;
mod unknown;

use std::collections::BTreeMap;

use futures::future::join_all;
use itertools::Itertools;
use serde_json::Value;

use unknown::unknown;

use crate::model::error::Result;
use crate::planner::plan::Batch;
use crate::targets::finding::{Finding, Severity};
use crate::targets::kubernetes::client::{CORE, Client, Request, Resource};
use crate::targets::kubernetes::render::{Kind, Manifest};
use crate::targets::kubernetes::{check, kinds};

/// The minor versions that first had a pod failure policy, and a backoff limit for each index.
const OLDEST: (u32, u32) = (26, 29);

pub async fn diagnose(client: &Client, batch: &Batch, manifests: &[Manifest]) -> Result<Vec<Finding>> {
    let version = client.fetch::<Value>(&Request::path("version")).await.map_err(|failure| client.error(failure))?;
    let samples = manifests.iter().filter(|manifest| manifest.is_sample);
    let samples: Vec<Value> = samples.filter_map(|sample| serde_json::from_str(&sample.json).ok()).collect();
    let pods = samples.iter().flat_map(check::pod_templates).map(|template| &template["spec"]).collect_vec();
    let used = manifests.iter().map(|manifest| manifest.kind).dedup().collect_vec();
    let custom = used.iter().filter(|kind| kinds::CUSTOM.contains(kind));
    let (named, kinds, rights, room, admission) = tokio::join!(
        named::diagnose(client, batch),
        join_all(custom.map(|kind| crd(client, *kind))),
        rights::diagnose(client, batch, &used),
        room(client, batch, &pods, manifests),
        admission::diagnose(client, batch, &samples, &pods)
    );
    let mut jobs = samples.iter().flat_map(|sample| [sample, &sample["spec"]["replicatedJobs"][0]["template"]]);
    let is_indexed = jobs.any(|job| job["spec"]["backoffLimitPerIndex"].is_number());
    Ok([vec![server(&version, is_indexed)], kinds, rights, named, room, admission].concat())
}

fn server(version: &Value, is_indexed: bool) -> Finding {
    let name = format!("Kubernetes {}", version["gitVersion"].as_str().unwrap_or("of an unknown version"));
    let needed = if is_indexed { OLDEST.1 } else { OLDEST.0 };
    // Managed clusters write "29+".
    match version["minor"].as_str().and_then(|minor| minor.trim_end_matches('+').parse::<u32>().ok()) {
        Some(minor) if minor >= needed => Severity::Fine.on("server", name),
        Some(_) => Severity::Problem
            .on("server", format!("{name} is older than 1.{needed}"))
            .remedy("upgrade the cluster; runs on one node with kubernetes.layout = \"jobs\" need only 1.26"),
        None => Severity::Unknown.on("server", name),
    }
}

async fn crd(client: &Client, kind: Kind) -> Finding {
    let (resource, name) = (kinds::resource_of(kind), kinds::name_of(kind));
    match client.send(&Request::get(resource, "").with("limit", 1).only_metadata()).await {
        Ok(_) => Severity::Fine.on("CRD", format!("{name} is installed")),
        Err(failure) if failure.code() == Some(404) => {
            Finding::from_diagnostic("CRD", kinds::explain_missing_kind(kind, failure).explain(&client.destination))
        }
        Err(failure) => unknown("CRD", name, &failure),
    }
}

async fn room(client: &Client, batch: &Batch, pods: &[&Value], manifests: &[Manifest]) -> Vec<Finding> {
    let list = async |request| client.list::<Value>(request).await.map(|(items, _)| items);
    let of = |plural| Request::get(Resource::Other(CORE, plural), "");
    let (quotas, nodes) = tokio::join!(list(of("resourcequotas")), list(of("nodes").in_cluster()));
    let mut objects = BTreeMap::new();
    for resource in manifests.iter().map(|manifest| kinds::resource_of(manifest.kind)) {
        let group = kinds::api_group(resource).map(|group| format!(".{group}"));
        *objects.entry(format!("count/{}{}", resource.plural(), group.unwrap_or_default())).or_default() += 1;
    }
    let at_once = batch.plan.has_one_size().then(|| batch.plan.containers_at_once());
    let quotas = quotas.map_or_else(
        |failure| vec![unknown("quota", "the namespace's quotas", &failure)],
        |quotas| room::in_quotas(pods, at_once, &objects, &quotas),
    );
    let nodes = match nodes {
        Ok(_) if pods.is_empty() => {
            vec![Severity::Unknown.on("nodes", "the scheduler makes the pods, so only it can tell")]
        }
        Ok(nodes) => {
            pods.iter().map(|pod| room::on_nodes(pod, &nodes)).unique_by(|found| found.detail.clone()).collect()
        }
        Err(failure) => vec![unknown("nodes", "the cluster's nodes", &failure)],
    };
    [quotas, nodes].concat()
}
