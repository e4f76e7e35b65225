//! Stops runs and keeps their logs.
//!
//! The runner polls a file that holds its pod's cancel list. The Job gets the list as the record,
//! and a ConfigMap gets it for pods that are made later. A Job with nothing left to do is ended
//! through its deadline, which Kueue does not undo as it would `suspend`.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use itertools::Itertools;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::client::{CONCURRENCY, Client, Request, Resource};
use super::failure::Failure;
use super::objects::{self, name};
use super::observe::{Described, Observer};
use crate::error::{Diagnostic, Diagnostics, Result};
use crate::render::kubernetes::{labels, names};
use crate::run::Header;
use crate::target::Which;

/// How long a kubelet may take to bring a cancel list into a pod.
const KUBELET_SECONDS: u64 = 90;

struct Order<'a> {
    job: &'a Described<'a>,
    /// The runs to add to its list, and then the whole list.
    added: String,
    list: String,
    is_whole: bool,
}

pub async fn cancel(
    client: &Client,
    id: &str,
    runs: Option<&[usize]>,
    call: &str,
    diagnostics: &mut Diagnostics,
) -> Result<()> {
    let failed = |failure| client.error(failure);
    let jobs: Vec<Job> = list(client, Resource::Jobs, id).await.map_err(failed)?;
    let mut observer = Observer::new(client);
    let open = jobs.iter().filter(|job| !objects::has_ended(job));
    let described = observer.describe(open, std::iter::empty(), Which::Launch(id), diagnostics).await?;
    let orders: Vec<Order<'_>> = described.iter().filter_map(|job| order(job, &observer, runs)).collect();

    let mut later: BTreeMap<u32, (&Header, Vec<&str>)> = BTreeMap::new();
    for order in orders.iter().filter(|order| !order.is_whole || objects::is_indexed(order.job.job)) {
        later.entry(order.job.header.round).or_insert((&order.job.header, Vec::new())).1.push(&order.added);
    }
    for (header, lists) in later.values() {
        match tell_later_pods(client, header, &lists.join(" "), call).await {
            Err(failure) if failure.lacks_rights() => diagnostics.push(
                Diagnostic::warning(
                    "without rights on ConfigMaps, this cancel does not hold for a pod that is made later",
                )
                .hint("cancel again once such a pod is there, or cancel the whole launch"),
            ),
            other => other.map_err(failed)?,
        }
    }
    carry_out(client, id, &orders, call).await.map_err(failed)
}

fn order<'a>(job: &'a Described<'a>, observer: &Observer<'_>, runs: Option<&[usize]>) -> Option<Order<'a>> {
    let Some(runs) = runs else {
        return Some(Order { job, added: "all".to_owned(), list: "all".to_owned(), is_whole: true });
    };
    let before = objects::cancelled(job.job);
    let indices = || observer.members(job.job).iter().flatten().map(|member| member.index);
    let added = indices().filter(|index| runs.contains(index)).join(" ");
    let is_whole = indices().all(|index| runs.contains(&index) || before.contains(&*index.to_string()));
    let list = before.iter().copied().sorted().chain([added.as_str()]).join(" ");
    (!added.is_empty()).then_some(Order { job, added, list, is_whole })
}

async fn tell_later_pods(client: &Client, header: &Header, list: &str, call: &str) -> Result<(), Failure> {
    let (name, data) = (names::cancel_config_map(header), json!({ format!("cancel-{call}"): list }));
    let object = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name, "labels": labels(header) }, "data": data });
    match client.send(&Request::create(Resource::ConfigMaps, &object.to_string())).await {
        Err(failure) if failure.already_exists() => {
            patch(client, Resource::ConfigMaps, &name, json!({ "data": data })).await
        }
        other => other.map(drop),
    }
}

/// Every Job is told before any is waited for, so that nothing more starts while others use their grace time.
async fn carry_out(client: &Client, id: &str, orders: &[Order<'_>], call: &str) -> Result<(), Failure> {
    let annotate = |key: &str, list: &str| json!({ "metadata": { "annotations": { key: list } } });
    let key = format!("{}-{call}", names::CANCEL);
    let records = orders.iter().map(|order| (name(&order.job.job.metadata), annotate(&key, &order.added)));
    patch_all(client, Resource::Jobs, records).await?;

    // Listed only now, so that every pod is either among these or made after the ConfigMap.
    let mut pods: Vec<Pod> = list(client, Resource::Pods, id).await?;
    let by_uid: HashMap<&str, &Order<'_>> =
        orders.iter().filter_map(|order| Some((order.job.job.metadata.uid.as_deref()?, order))).collect();
    let lists = pods.iter().filter(|pod| !objects::is_over(pod)).filter_map(|pod| {
        Some((name(&pod.metadata), annotate(names::CANCEL, &by_uid.get(objects::owner_uid(pod)?)?.list)))
    });
    patch_all(client, Resource::Pods, lists).await?;

    // The deadline deletes the pods that are active, logs and all, so those that run get to end first.
    let running = pods.iter().filter(|pod| objects::is_running(pod));
    let grace = running.clone().filter_map(|pod| pod.spec.as_ref()?.termination_grace_period_seconds).max();
    let patience = Instant::now() + Duration::from_secs(grace.unwrap_or(0) as u64 + KUBELET_SECONDS);
    let awaited: HashSet<String> = running.map(|pod| name(&pod.metadata).to_owned()).collect();
    let mut left: Vec<(&str, &Order<'_>)> = by_uid.into_iter().filter(|(_, order)| order.is_whole).collect();
    loop {
        let is_busy = |pod: &&Pod| awaited.contains(name(&pod.metadata)) && !objects::has_final_phase(pod);
        let busy: HashSet<&str> = pods.iter().filter(is_busy).filter_map(objects::owner_uid).collect();
        let due = left.extract_if(.., |(uid, _)| !busy.contains(uid) || Instant::now() > patience);
        let end = json!({ "spec": { "activeDeadlineSeconds": 0 } });
        patch_all(client, Resource::Jobs, due.map(|(_, order)| (name(&order.job.job.metadata), end.clone()))).await?;
        if left.is_empty() {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
        pods = list(client, Resource::Pods, id).await?;
    }
}

async fn list<T: DeserializeOwned>(client: &Client, resource: Resource, id: &str) -> Result<Vec<T>, Failure> {
    Ok(client.list(Request::select(Method::GET, resource, &names::selector(id))).await?.0)
}

async fn patch_all(
    client: &Client,
    resource: Resource,
    changes: impl Iterator<Item = (&str, serde_json::Value)>,
) -> Result<(), Failure> {
    let changes = stream::iter(changes).map(Ok);
    changes.try_for_each_concurrent(CONCURRENCY, |(name, change)| patch(client, resource, name, change)).await
}

async fn patch(client: &Client, resource: Resource, name: &str, change: serde_json::Value) -> Result<(), Failure> {
    match client.send(&Request::patch(resource, name, &change.to_string())).await {
        Err(failure) if failure.code() != Some(404) => Err(failure),
        _ => Ok(()),
    }
}
