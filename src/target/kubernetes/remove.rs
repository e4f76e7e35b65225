//! Deletes what a selector matches, and waits until none of its pods runs.

use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use itertools::Itertools;
use k8s_openapi::api::core::v1::Pod;

use super::client::{CONCURRENCY, Client, Metadata, Request, Resource};
use super::failure::Failure;
use crate::render::kubernetes::names;

/// Left to itself, the server orphans a Job's pods.
const WITH_PODS: &str = r#"{"apiVersion":"v1","kind":"DeleteOptions","propagationPolicy":"Background"}"#;
/// How long after its own grace time a pod may linger, as it does on a node that has gone silent.
const LINGER: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Removed {
    pub jobs: usize,
    pub pods: usize,
    /// `None` without the right to see them.
    pub config_maps: Option<usize>,
    pub used_config_maps: bool,
    /// Pods that were told to stop, and had not done so in time.
    pub lingering: Vec<String>,
}

/// `seen` are Jobs that have just been listed with this selector, which saves the longest wait of all.
pub async fn remove(client: &Client, selector: &str, seen: Vec<Metadata>) -> Result<Removed, Failure> {
    let secrets = Request::select(Method::DELETE, Resource::Secrets, selector).only_metadata();
    let (jobs, config_maps, secrets) = tokio::join!(
        remove_kind(client, Resource::Jobs, selector, seen),
        remove_kind(client, Resource::ConfigMaps, selector, Vec::new()),
        client.send(&secrets)
    );
    // Without this right, they still go with the Jobs that own them.
    secrets.map(drop).or_else(|failure| if failure.lacks_rights() { Ok(()) } else { Err(failure) })?;
    let config_maps = match config_maps {
        Err(failure) if failure.lacks_rights() => None,
        other => Some(other?.len()),
    };
    let jobs = jobs?;
    let has_snapshot = |job: &Metadata| job.header()?.snapshot;
    let used_config_maps =
        jobs.iter().any(|job| job.annotations.contains_key(names::SHARDS) || has_snapshot(job).is_some());
    let mut removed = Removed { jobs: jobs.len(), config_maps, used_config_maps, ..Removed::default() };
    // The garbage collector would get to the pods too, but slowly, and never to those that lost their Job.
    let (began, mut pause) = (Instant::now(), Duration::from_millis(100));
    loop {
        let (pods, _) = client.list::<Pod>(Request::select(Method::GET, Resource::Pods, selector)).await?;
        removed.pods = removed.pods.max(pods.len());
        let grace = pods.iter().filter_map(|pod| pod.spec.as_ref()?.termination_grace_period_seconds).max();
        if pods.is_empty() || began.elapsed() > Duration::from_secs(grace.unwrap_or(0) as u64) + LINGER {
            removed.lingering = pods.into_iter().filter_map(|pod| pod.metadata.name).collect();
            return Ok(removed);
        }
        let untold = pods.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none());
        delete_each(client, Resource::Pods, untold.filter_map(|pod| pod.metadata.name.as_deref())).await?;
        tokio::time::sleep(pause).await;
        pause = (pause * 3 / 2).min(Duration::from_secs(1));
    }
}

/// One by one and side by side, which is no slower than `deletecollection` and needs no further right.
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
