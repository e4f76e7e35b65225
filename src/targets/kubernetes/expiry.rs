//! Starts the `ttl` of a steered launch, once the steering has ended.
//!
//! Until then no workload expires, since a steerer rebuilds all that it knows from them and their logs.

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use serde_json::json;

use super::client::{CONCURRENCY, Client, Metadata, Resource};
use super::failure::Failure;
use super::render::{Kind, names};
use super::{kinds, listing, objects, secrets};
use crate::model::run::{Header, Recipient, SteeringNote};

/// `note` has just been stored. If this fails, the launch only stays until it is deleted.
pub async fn start_if_due(client: &Client, launch: &Header, note: &str) {
    let has_ended = SteeringNote::from_json(note).is_ok_and(|note| note.end.is_some());
    if has_ended && let Err(failure) = start(client, launch).await {
        tracing::warn!(launch = launch.id, code = failure.code(), "cannot start the launch's ttl");
    }
}

async fn start(client: &Client, launch: &Header) -> Result<(), Failure> {
    let workloads = kinds::list_metadata(client, &names::selector(&launch.id)).await?;
    let ttl_of = |workload: &Metadata| workload.annotations.get(names::DEFERRED_TTL)?.parse::<i32>().ok();
    let recipient_of = |workload: &Metadata| Recipient::parse(workload.annotations.get(names::HANDED_TO)?);
    let (handed, hosts): (Vec<_>, Vec<_>) = workloads.into_iter().partition(|(_, job)| recipient_of(job).is_some());
    if !hosts.iter().any(|(_, workload)| ttl_of(workload).is_some()) {
        return Ok(());
    }
    // The note goes with the last workload. A Job that has handed over its runs never finishes, so it goes with those
    // of the batch that took them.
    let owned = json!({ "metadata": { "ownerReferences": secrets::references(&hosts) } });
    client.patch(Resource::ConfigMaps, &names::note_config_map(launch), &owned).await?;
    let needed_secrets = secrets_still_needed(client, launch, &hosts).await?;
    let by_batch = hosts.iter().filter_map(|host| Some((host.1.header()?.batch.number, host))).into_group_map();
    let adoption = |(_, job): &(Kind, Metadata)| {
        let owners = secrets::references(by_batch.get(&recipient_of(job)?.batch)?.iter().copied());
        let metadata = json!({ "ownerReferences": owners, "labels": { names::SHELF_LABEL: null } });
        Some((Resource::Jobs, job.name.clone(), json!({ "metadata": metadata })))
    };
    let expiry = |(kind, workload): &(Kind, Metadata)| {
        if needed_secrets.contains(&names::secret(&workload.header()?)) {
            return None;
        }
        let metadata = json!({ "annotations": { names::DEFERRED_TTL: null } });
        let change = json!({ "metadata": metadata, "spec": { "ttlSecondsAfterFinished": ttl_of(workload)? } });
        Some((kinds::resource_of(*kind), workload.name.clone(), change))
    };
    for changes in [handed.iter().filter_map(adoption).collect_vec(), hosts.iter().filter_map(expiry).collect_vec()] {
        let changes = stream::iter(&changes).map(Ok);
        changes
            .try_for_each_concurrent(CONCURRENCY, |(resource, name, change)| client.patch(*resource, name, change))
            .await?;
    }
    Ok(())
}

/// Returns the Secrets that an unfinished workload has borrowed, and that would go if their owners expired. Those owners
/// stay until the launch is deleted. That happens only to a steerer with no right on Secrets.
async fn secrets_still_needed(
    client: &Client,
    launch: &Header,
    hosts: &[(Kind, Metadata)],
) -> Result<Vec<String>, Failure> {
    let selector = kinds::within(client.target(), &names::selector(&launch.id));
    let workloads = listing::list(client, kinds::served(client).await?, &selector).await?;
    let unfinished = workloads.iter().filter(|workload| objects::may_make_pods(&workload.job));
    let borrowed =
        unfinished.filter_map(|workload| objects::annotation(&workload.job.metadata, names::BORROWED_SECRET));
    let (owned, mut needed) = (json!({ "metadata": { "ownerReferences": secrets::references(hosts) } }), Vec::new());
    for secret in borrowed.unique() {
        if client.patch(Resource::Secrets, secret, &owned).await.is_err() {
            needed.push(secret.to_owned());
        }
    }
    Ok(needed)
}
