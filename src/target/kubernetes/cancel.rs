//! Stops runs and keeps their logs.
//!
//! The runner polls a file that holds its pod's cancel list. The Job gets the list as the record,
//! and a ConfigMap gets it for pods that are made later. A Job with nothing left to do is ended
//! through its deadline, which Kueue does not undo as it would `suspend`.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use k8s_openapi::api::core::v1::Pod;
use serde_json::json;

use super::client::{CONCURRENCY, Client, Request, Resource};
use super::failure::Failure;
use super::objects::{self, name};
use super::observe::{self, Described, Observer};
use crate::error::{Diagnostic, Diagnostics, Result};
use crate::render::kubernetes::{labels, names};
use crate::run::Header;
use crate::target::Which;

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
    let (jobs, pods) = observe::fetch(client, &names::selector(id)).await.map_err(failed)?;
    let mut observer = Observer::new(client);
    let open = jobs.iter().filter(|job| !objects::has_ended(job));
    let described = observer.describe(open, pods.iter(), Which::Launch(id), diagnostics).await?;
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
    let carry_out =
        stream::iter(&orders).map(Ok).try_for_each_concurrent(CONCURRENCY, |order| carry_out(client, order, call));
    carry_out.await.map_err(failed)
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

async fn carry_out(client: &Client, order: &Order<'_>, call: &str) -> Result<(), Failure> {
    let job = name(&order.job.job.metadata);
    let annotate = |key: &str, list: &str| json!({ "metadata": { "annotations": { key: list } } });
    patch(client, Resource::Jobs, job, annotate(&format!("{}-{call}", names::CANCEL), &order.added)).await?;
    let live = order.job.pods.iter().copied().filter(|pod| !objects::is_over(pod));
    let tell = |pod: &Pod| {
        let pod = name(&pod.metadata).to_owned();
        async move { patch(client, Resource::Pods, &pod, annotate(names::CANCEL, &order.list)).await }
    };
    stream::iter(live.clone()).map(Ok).try_for_each_concurrent(CONCURRENCY, tell).await?;
    if order.is_whole {
        // The deadline deletes the pods that are active, logs and all, so those that run get to end first.
        for pod in live.filter(|pod| objects::is_running(pod)) {
            wait_until_over(client, pod).await?;
        }
        patch(client, Resource::Jobs, job, json!({ "spec": { "activeDeadlineSeconds": 0 } })).await?;
    }
    Ok(())
}

async fn wait_until_over(client: &Client, pod: &Pod) -> Result<(), Failure> {
    let grace = pod.spec.as_ref().and_then(|spec| spec.termination_grace_period_seconds).unwrap_or(0);
    let deadline = Instant::now() + Duration::from_secs(grace as u64 + 90);
    while Instant::now() < deadline {
        match client.fetch::<Pod>(&Request::get(Resource::Pods, name(&pod.metadata))).await {
            Ok(pod)
                if matches!(
                    pod.status.as_ref().and_then(|status| status.phase.as_deref()),
                    Some("Running" | "Pending")
                ) => {}
            Err(failure) if failure.code() != Some(404) => return Err(failure),
            _ => break,
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    Ok(())
}

async fn patch(client: &Client, resource: Resource, name: &str, change: serde_json::Value) -> Result<(), Failure> {
    match client.send(&Request::patch(resource, name, &change.to_string())).await {
        Err(failure) if failure.code() != Some(404) => Err(failure),
        _ => Ok(()),
    }
}
