//! Stops runs and keeps their logs.
//!
//! The runner polls a file that holds its pod's cancel list. The Job gets the list as the record,
//! and a ConfigMap gets it for pods that are made later. A Job with nothing left to do is ended
//! through its deadline, which Kueue does not undo as it would `suspend`.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use k8s_openapi::api::core::v1::Pod;
use serde_json::json;

use super::client::{CONCURRENCY, Client, Request, Resource};
use super::failure::Failure;
use super::objects::{self, name};
use super::observe::{Described, Observer};
use super::render::{labels, names};
use super::{kinds, workload};
use crate::model::error::{Diagnostic, Diagnostics, Result};
use crate::model::run::Header;
use crate::targets::Which;

/// How long a kubelet may take to bring a cancel list into a pod.
const KUBELET_DELAY: Duration = Duration::from_secs(90);

/// What is cancelled of one Job.
pub struct Order<'a> {
    pub job: &'a Described<'a>,
    /// The runs to add to its list, and then the whole list.
    added: String,
    pub list: String,
    /// Whether none of its runs is left.
    pub is_whole: bool,
    /// Whether its runner gets the list, and so is worth waiting for.
    pub is_told: Cell<bool>,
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
    let workloads =
        workload::list(client, kinds::served(client).await.map_err(failed)?, selector).await.map_err(failed)?;
    let mut observer = Observer::new(client);
    let open = workloads.iter().filter(|workload| !objects::has_ended(&workload.job));
    let described = observer.describe(open, std::iter::empty(), Which::Launch(id), diagnostics).await?;
    let orders: Vec<Order<'_>> = described.iter().filter_map(|job| order(job, &observer, runs)).collect();

    workload::tell_directly(client, selector, &orders, diagnostics).await?;

    let may_get_pods = |Order { job, is_whole, .. }: &&Order<'_>| {
        job.workload.has_pod_template() && (!is_whole || job.workload.has_successive_pods())
    };
    let mut later: BTreeMap<u32, (&Header, Vec<&str>)> = BTreeMap::new();
    for order in orders.iter().filter(may_get_pods) {
        later.entry(order.job.header.batch).or_insert((&order.job.header, Vec::new())).1.push(&order.added);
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
    let is_whole = indices().all(|index| runs.contains(&index) || objects::is_cancelled(&before, index));
    let list = before.iter().copied().sorted().chain([added.as_str()]).join(" ");
    (!added.is_empty()).then_some(Order { job, added, list, is_whole, is_told: Cell::new(true) })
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
        client
            .patch(kinds::resource_of(order.job.workload.kind), order.job.workload.name(), &annotate(key, &order.added))
            .await
    };
    side_by_side(orders.iter().map(record)).await?;

    // Listed only now, so that every pod is either among these or made after the ConfigMap.
    let mut pods = workload::list_pods(client, selector).await?;
    let by_key: HashMap<&str, &Order<'_>> = orders.iter().map(|order| (order.job.workload.key(), order)).collect();
    let tell = async |pod: &Pod| match objects::owner(pod).and_then(|owner| by_key.get(owner)) {
        None => Ok(()),
        Some(order) => {
            match client.patch(Resource::Pods, name(&pod.metadata), &annotate(names::CANCEL, &order.list)).await {
                // Such a pod has been told directly.
                Err(failure) if !order.job.workload.has_pod_template() && failure.lacks_rights() => Ok(()),
                other => other,
            }
        }
    };
    side_by_side(pods.iter().filter(|pod| !objects::is_over(pod)).map(tell)).await?;

    // The deadline deletes the pods that are active, logs and all, so those that run get to end first.
    let running = pods.iter().filter(|pod| objects::is_running(pod));
    let patience = Instant::now() + objects::longest_grace(running.clone()) + KUBELET_DELAY;
    let awaited: HashSet<String> = running.map(|pod| name(&pod.metadata).to_owned()).collect();
    let mut left = orders.iter().filter(|order| order.is_whole).collect_vec();
    loop {
        let owned = workload::by_owner(pods.iter());
        let pods_of = |order: &Order<'_>| owned.get(order.job.workload.key()).map_or(&[][..], Vec::as_slice);
        let is_busy = |order: &Order<'_>| {
            let is_awaited =
                |pod: &&Pod| awaited.contains(name(&pod.metadata)) && order.job.workload.is_still_using(pod);
            order.is_told.get() && pods_of(order).iter().any(is_awaited)
        };
        let due = left.extract_if(.., |order| !is_busy(order) || Instant::now() > patience);
        side_by_side(due.map(|order| order.job.workload.end(client, pods_of(order)))).await?;
        if left.is_empty() {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
        pods = workload::list_pods(client, selector).await?;
    }
}

async fn side_by_side(steps: impl Iterator<Item = impl Future<Output = Result<(), Failure>>>) -> Result<(), Failure> {
    stream::iter(steps).buffer_unordered(CONCURRENCY).try_collect().await
}
