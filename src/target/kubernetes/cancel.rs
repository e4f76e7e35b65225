//! Stops runs and keeps their logs.
//!
//! The runner polls a file that holds its pod's cancel list. The Job gets the list as the record,
//! and a ConfigMap gets it for pods that are made later. A Job with nothing left to do is ended
//! through its deadline, which Kueue does not undo as it would `suspend`.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use itertools::Itertools;
use k8s_openapi::api::core::v1::Pod;
use serde_json::json;

use super::client::{CONCURRENCY, Client, Request, Resource};
use super::failure::Failure;
use super::objects::{self, name};
use super::observe::{Described, Observer};
use super::{kinds, runai, top};
use crate::error::{Diagnostic, Diagnostics, Result};
use crate::render::kubernetes::{Kind, labels, names};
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
    /// Whether its runner gets the list, and so is worth waiting for.
    is_told: Cell<bool>,
}

pub async fn cancel(
    client: &Client,
    id: &str,
    runs: Option<&[usize]>,
    call: &str,
    diagnostics: &mut Diagnostics,
) -> Result<()> {
    let failed = |failure| client.error(failure);
    let selector = &kinds::within(client.target(), &names::selector(id));
    let tops = top::list(client, kinds::served(client).await.map_err(failed)?, selector).await.map_err(failed)?;
    let mut observer = Observer::new(client);
    let open = tops.iter().filter(|top| !objects::has_ended(&top.job));
    let described = observer.describe(open, std::iter::empty(), Which::Launch(id), diagnostics).await?;
    let orders: Vec<Order<'_>> = described.iter().filter_map(|job| order(job, &observer, runs)).collect();

    tell_workloads(client, selector, &orders, diagnostics).await?;

    let may_get_pods = |order: &&Order<'_>| match order.job.top.kind {
        Kind::Job => !order.is_whole || objects::is_indexed(order.job.job),
        kind => kind == Kind::JobSet,
    };
    let mut later: BTreeMap<u32, (&Header, Vec<&str>)> = BTreeMap::new();
    for order in orders.iter().filter(may_get_pods) {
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
    carry_out(client, selector, &orders, call).await.map_err(failed)
}

fn order<'a>(job: &'a Described<'a>, observer: &Observer<'_>, runs: Option<&[usize]>) -> Option<Order<'a>> {
    let Some(runs) = runs else {
        return Some(Order {
            job,
            added: "all".to_owned(),
            list: "all".to_owned(),
            is_whole: true,
            is_told: Cell::new(true),
        });
    };
    let before = objects::cancelled(job.job);
    let indices = || observer.members(job.job).iter().flatten().map(|member| member.index);
    let added = indices().filter(|index| runs.contains(index)).join(" ");
    let is_whole = indices().all(|index| runs.contains(&index) || before.contains(&*index.to_string()));
    let list = before.iter().copied().sorted().chain([added.as_str()]).join(" ");
    (!added.is_empty()).then_some(Order { job, added, list, is_whole, is_told: Cell::new(true) })
}

/// Only a workload's running pod can be told. Where that fails, a whole container is still stopped, by `Top::end`.
async fn tell_workloads(
    client: &Client,
    selector: &str,
    orders: &[Order<'_>],
    diagnostics: &mut Diagnostics,
) -> Result<()> {
    let orders = orders.iter().filter(|order| order.job.top.is_workload()).collect_vec();
    if orders.is_empty() {
        return Ok(());
    }
    let pods = list_pods(client, selector).await.map_err(|failure| client.error(failure))?;
    let running = &top::by_owner(pods.iter().filter(|pod| objects::is_running(pod)));
    let tell = async |order: &Order<'_>| match running.get(order.job.top.key()) {
        Some(pods) => runai::tell(client, pods[0], &order.list).await,
        None => false,
    };
    let told: Vec<bool> = stream::iter(orders.iter().copied()).map(tell).buffered(CONCURRENCY).collect().await;
    for (order, is_told) in orders.iter().zip(told) {
        order.is_told.set(is_told);
    }
    let Some(part) = orders.iter().filter(|order| !order.is_whole).min_by_key(|order| order.is_told.get()) else {
        return Ok(());
    };
    if !part.is_told.get() {
        let message = format!("cannot cancel only some of the runs in the workload {}", part.job.top.name());
        let remedy = "that takes a pod that is running, and rights on pods/exec; or cancel all of its runs";
        return Err(Diagnostic::error(message).hint(remedy).into());
    }
    diagnostics.push(Diagnostic::warning("if Run:ai preempts their container, these runs start again with it"));
    Ok(())
}

async fn tell_later_pods(client: &Client, header: &Header, list: &str, call: &str) -> Result<(), Failure> {
    let (name, data) = (names::cancel_config_map(header), json!({ format!("cancel-{call}"): list }));
    let mut labels = labels(header);
    names::target_label(client.target()).into_iter().for_each(|(key, target)| labels.insert(key, target.into()));
    let object = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name, "labels": labels }, "data": data });
    match client.send(&Request::create(Resource::ConfigMaps, &object.to_string())).await {
        Err(failure) if failure.already_exists() => {
            client.patch(Resource::ConfigMaps, &name, &json!({ "data": data })).await
        }
        other => other.map(drop),
    }
}

/// Every Job is told before any is waited for, so that nothing more starts while others use their grace time.
async fn carry_out(client: &Client, selector: &str, orders: &[Order<'_>], call: &str) -> Result<(), Failure> {
    let annotate = |key: &str, list: &str| json!({ "metadata": { "annotations": { key: list } } });
    let key = &format!("{}-{call}", names::CANCEL);
    let record = async |order: &Order<'_>| {
        client.patch(kinds::resource_of(order.job.top.kind), order.job.top.name(), &annotate(key, &order.added)).await
    };
    side_by_side(orders.iter().map(record)).await?;

    // Listed only now, so that every pod is either among these or made after the ConfigMap.
    let mut pods = list_pods(client, selector).await?;
    let by_key: HashMap<&str, &Order<'_>> = orders.iter().map(|order| (order.job.top.key(), order)).collect();
    let tell = async |pod: &Pod| match objects::owner(pod).and_then(|owner| by_key.get(owner)) {
        None => Ok(()),
        Some(order) => {
            match client.patch(Resource::Pods, name(&pod.metadata), &annotate(names::CANCEL, &order.list)).await {
                // A workload's pod has its list already.
                Err(failure) if order.job.top.is_workload() && failure.lacks_rights() => Ok(()),
                other => other,
            }
        }
    };
    side_by_side(pods.iter().filter(|pod| !objects::is_over(pod)).map(tell)).await?;

    // The deadline deletes the pods that are active, logs and all, so those that run get to end first.
    let running = pods.iter().filter(|pod| objects::is_running(pod));
    let grace = running.clone().filter_map(|pod| pod.spec.as_ref()?.termination_grace_period_seconds).max();
    let patience = Instant::now() + Duration::from_secs(grace.unwrap_or(0) as u64 + KUBELET_SECONDS);
    let awaited: HashSet<String> = running.map(|pod| name(&pod.metadata).to_owned()).collect();
    let mut left = orders.iter().filter(|order| order.is_whole).collect_vec();
    loop {
        let owned = top::by_owner(pods.iter());
        let pods_of = |order: &Order<'_>| owned.get(order.job.top.key()).map_or(&[][..], Vec::as_slice);
        let is_busy = |order: &Order<'_>| {
            let has_ended = if order.job.top.is_workload() { objects::is_over } else { objects::has_final_phase };
            order.is_told.get()
                && pods_of(order).iter().any(|pod| awaited.contains(name(&pod.metadata)) && !has_ended(pod))
        };
        let due = left.extract_if(.., |order| !is_busy(order) || Instant::now() > patience);
        side_by_side(due.map(|order| order.job.top.end(client, pods_of(order)))).await?;
        if left.is_empty() {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
        pods = list_pods(client, selector).await?;
    }
}

async fn list_pods(client: &Client, selector: &str) -> Result<Vec<Pod>, Failure> {
    Ok(client.list(Request::select(Method::GET, Resource::Pods, selector)).await?.0)
}

async fn side_by_side(steps: impl Iterator<Item = impl Future<Output = Result<(), Failure>>>) -> Result<(), Failure> {
    stream::iter(steps).buffer_unordered(CONCURRENCY).try_collect().await
}
