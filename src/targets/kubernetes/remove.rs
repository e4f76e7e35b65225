//! Deletes what a selector matches, and waits until none of its pods runs.

use std::time::{Duration, Instant};

use futures::future::join_all;
use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use itertools::Itertools;
use k8s_openapi::api::core::v1::Pod;

use super::client::{CONCURRENCY, Client, Metadata, Request, Resource};
use super::failure::Failure;
use super::kinds::{self, resource_of};
use super::render::{Kind, names};
use super::{listing, objects};
use crate::model::error::{self, Diagnostic, Diagnostics, count};

/// Left to itself, the server orphans a Job's pods.
const WITH_PODS: &str = r#"{"apiVersion":"v1","kind":"DeleteOptions","propagationPolicy":"Background"}"#;
/// How long after its own grace time a pod may linger, as it does on a node that has gone silent.
const LINGER: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Removed {
    /// How many objects of each of `kinds::CUSTOM` were removed.
    pub custom: Vec<(Kind, usize)>,
    /// How many Jobs were removed, not counting those that a custom object made.
    pub jobs: usize,
    pub pods: usize,
    /// This is `None` if the user has no right to see ConfigMaps.
    pub config_maps: Option<usize>,
    pub used_config_maps: bool,
    /// Pods, and objects with a finalizer, that were told to stop, and had not done so in time.
    pub lingering: Vec<String>,
}

impl Removed {
    /// Counts what is gone, if anything was there, and fails if something has stayed.
    pub fn summary(&self, id: &str, diagnostics: &mut Diagnostics) -> error::Result<Option<String>> {
        if let Some(pod) = self.lingering.first() {
            let error = Diagnostic::error(format!(
                "{} of `{id}`, such as {pod}, did not go in time",
                count(self.lingering.len(), if self.custom.is_empty() { "pod" } else { "object" })
            ));
            return Err(error
                .hint("its node may be down; `kubectl describe pod` tells, and `sweep delete` can be repeated")
                .into());
        }
        if self.config_maps.is_none() && self.used_config_maps {
            diagnostics.push(Diagnostic::warning(format!(
                "the ConfigMaps of `{id}` are left, since you have no rights on them"
            )));
        }
        // Pods go with their Jobs, often before they can be counted.
        let orphans = if self.jobs == 0 && self.custom.is_empty() { self.pods } else { 0 };
        let counts = [(self.jobs, "Job"), (orphans, "pod"), (self.config_maps.unwrap_or(0), "ConfigMap")];
        let counts = self
            .custom
            .iter()
            .map(|(kind, number)| (*number, kinds::name_of(*kind)))
            .chain(counts)
            .filter(|(number, _)| *number > 0)
            .map(|(number, noun)| count(number, noun))
            .join(", ");
        Ok(if counts.is_empty() { None } else { Some(counts) })
    }
}

/// `seen` are Jobs that have just been listed with this selector, which saves the longest wait of all.
pub async fn remove(client: &Client, selector: &str, seen: Vec<Metadata>) -> Result<Removed, Failure> {
    let secrets = Request::select(Method::DELETE, Resource::Secrets, selector).only_metadata();
    let (custom, jobs, secrets) = tokio::join!(
        remove_custom(client, selector),
        remove_kind(client, Resource::Jobs, selector, seen),
        client.send(&secrets)
    );
    // A steerer makes ConfigMaps for as long as it sees a workload.
    let config_maps = remove_kind(client, Resource::ConfigMaps, selector, Vec::new()).await;
    // Without this right, they still go with the Jobs that own them.
    secrets.map(drop).or_else(|failure| if failure.lacks_rights() { Ok(()) } else { Err(failure) })?;
    let config_maps = match config_maps {
        Err(failure) if failure.lacks_rights() => None,
        other => Some(other?.len()),
    };
    let Custom { found: custom, unseen } = custom?;
    let jobs = match jobs {
        Err(failure) if failure.lacks_rights() && kinds::is_unavailable(client, Kind::Job).await? => Vec::new(),
        other => other?,
    };
    if custom.iter().any(|(kind, _)| kinds::makes_jobs(*kind)) {
        // Until its maker was gone, a Job that was deleted was made again.
        remove_kind(client, Resource::Jobs, selector, Vec::new()).await?;
    }
    let has_snapshot = |job: &Metadata| job.header()?.snapshot;
    let used_config_maps = jobs
        .iter()
        .chain(custom.iter().map(|(_, workload)| workload))
        .any(|job| job.annotations.contains_key(names::SHARDS) || has_snapshot(job).is_some());
    let custom_kinds = custom.iter().map(|(kind, _)| *kind).dedup_with_count().map(|(number, kind)| (kind, number));
    let own_jobs = jobs.iter().filter(|job| !job.labels.contains_key(names::OWNER_LABEL)).count();
    let mut removed =
        Removed { custom: custom_kinds.collect(), jobs: own_jobs, config_maps, used_config_maps, ..Removed::default() };
    // The garbage collector would get to the pods too, but slowly, and never to those that lost their Job.
    let (began, mut pause) = (Instant::now(), Duration::from_millis(100));
    loop {
        let pods = listing::list_pods(client, selector).await?;
        removed.pods = removed.pods.max(pods.len());
        let has_owner = |pod: &Pod| objects::label(&pod.metadata, names::OWNER_LABEL).is_some();
        let was_owned = pods.iter().any(has_owner) || own_jobs < jobs.len();
        // The object that made those pods cannot be seen, and would make them again.
        if let Some(refusal) = unseen.as_ref().filter(|_| was_owned && custom.is_empty()) {
            return Err(refusal.clone());
        }
        let mut held = Vec::new();
        for (kind, _) in &removed.custom {
            held.extend(
                client.list_metadata(resource_of(*kind), selector).await?.into_iter().map(|workload| workload.name),
            );
        }
        if (pods.is_empty() && held.is_empty()) || began.elapsed() > objects::longest_grace(&pods) + LINGER {
            removed.lingering = pods.into_iter().filter_map(|pod| pod.metadata.name).chain(held).collect();
            return Ok(removed);
        }
        let untold = pods.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none());
        match delete_each(client, Resource::Pods, untold.filter_map(|pod| pod.metadata.name.as_deref())).await {
            Err(failure) if failure.lacks_rights() && !custom.is_empty() => {}
            other => other?,
        }
        tokio::time::sleep(pause).await;
        pause = (pause * 3 / 2).min(Duration::from_secs(1));
    }
}

#[derive(Default)]
struct Custom {
    found: Vec<(Kind, Metadata)>,
    /// The refusal to list a kind that is another target's.
    unseen: Option<Failure>,
}

/// Removes the custom objects, whichever target made them, since an id names one launch in the whole namespace.
async fn remove_custom(client: &Client, selector: &str) -> Result<Custom, Failure> {
    let (own, mut custom) = (kinds::served(client).await?, Custom::default());
    let listed = join_all(kinds::CUSTOM.map(|kind| client.list_metadata(resource_of(kind), selector))).await;
    for (kind, found) in kinds::CUSTOM.into_iter().zip(listed) {
        match found {
            Ok(found) if found.is_empty() => {}
            Ok(found) => {
                let found = remove_kind(client, resource_of(kind), selector, found).await?;
                custom.found.extend(found.into_iter().map(|workload| (kind, workload)));
            }
            Err(failure) if own.contains(&kind) || !kinds::is_out_of_reach(&failure) => return Err(failure),
            Err(failure) if failure.lacks_rights() => _ = custom.unseen.get_or_insert(failure),
            Err(_) => {}
        }
    }
    Ok(custom)
}

/// Deletes the objects with concurrent single requests, which is no slower than `deletecollection` and needs no further
/// right.
async fn remove_kind(
    client: &Client,
    resource: Resource,
    selector: &str,
    mut seen: Vec<Metadata>,
) -> Result<Vec<Metadata>, Failure> {
    delete_each(client, resource, seen.iter().map(|metadata| metadata.name.as_str())).await?;
    let mut found = client.list_metadata(resource, selector).await?;
    delete_each(client, resource, found.iter().map(|metadata| metadata.name.as_str())).await?;
    seen.append(&mut found);
    Ok(seen.into_iter().unique_by(|metadata| metadata.name.clone()).collect())
}

async fn delete_each(client: &Client, resource: Resource, names: impl Iterator<Item = &str>) -> Result<(), Failure> {
    let delete = async |name: &str| match client
        .send(&Request::new(Method::DELETE, resource, name).body(WITH_PODS).only_metadata())
        .await
    {
        Err(failure) if failure.code() != Some(404) => Err(failure),
        _ => Ok(()),
    };
    stream::iter(names).map(Ok).try_for_each_concurrent(CONCURRENCY, delete).await
}
