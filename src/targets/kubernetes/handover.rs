//! Hands the runs of a new Job to a live container of an earlier one.
//!
//! The Job is made first, with no pods, and stays as the record of its runs. The runner prints a record of each run that
//! it takes, and lists them all as it ends. If it has ended without them, the Job is released to run them itself.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use futures::future::join_all;
use itertools::Itertools;
use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::json;

use super::cancel::KUBELET_DELAY;
use super::client::{Client, Request, Resource};
use super::described::DescribedWorkload;
use super::failure::Failure;
use super::objects::{self, annotation, name};
use super::observe::{self, Observer, SUBMITTING_SECONDS};
use super::render::names;
use super::states::Answer;
use super::{inbox, kinds, recipients, shelving};
use crate::model::error::{Diagnostics, Result};
use crate::model::run::{Header, Recipient};
use crate::planner::plan::Batch;
use crate::targets::runner::Script;
use crate::targets::submission::new_call_id;
use crate::targets::target::{Detail, Which};

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// An offer that is still unanswered at this age may have lost the command that was to make it.
const ABANDONED_SECONDS: i64 = 8;

/// Returns once each running recipient has answered. If this is cut short, `Adopter` finishes it.
pub async fn hand_over(client: &Client, batch: &Batch) -> Result<()> {
    let (id, failed) = (&batch.header.id, |failure| client.error(failure));
    let (selector, patience) = (kinds::within(client.target(), &names::selector(id)), Instant::now() + KUBELET_DELAY);
    let (mut script, mut messages) = (Script::new(batch), Vec::new());
    for container in &batch.plan.containers {
        if let Some(recipient) = container.recipient {
            messages.push((recipient, script.message(container, recipient)?));
        }
    }
    let recipients = messages.iter().map(|(recipient, _)| *recipient).collect_vec();
    let (mut observer, mut is_awaited, mut refused) = (Observer::new(client), !messages.is_empty(), Vec::new());
    while is_awaited && Instant::now() < patience && !client.environment.interrupt.happened() {
        let (workloads, pods) = observe::fetch(client, &selector).await.map_err(failed)?;
        let jobs =
            observer.describe(workloads.iter(), pods.iter(), Which::Launch(id), &mut Diagnostics::default()).await?;
        let all = jobs.iter().collect_vec();
        // The pods that were listed before the offers may have been outdated by then.
        is_awaited = !messages.is_empty();
        if is_awaited {
            let offer = async |(recipient, text): (Recipient, String)| {
                let host = observer.recipient(&all, recipient).filter(|_| recipients::has_room(&all, recipient));
                (!offer(client, host, message_id(&batch.header, recipient), text).await).then_some(recipient)
            };
            refused = join_all(messages.drain(..).map(offer)).await.into_iter().flatten().collect();
            shelving::shelve(client, &selector, &jobs, batch.header.batch.number).await;
        } else {
            let hosts = recipients.iter().filter_map(|recipient| observer.recipient(&all, *recipient));
            let hosts = hosts.map(|(host, _)| host).unique_by(|host| host.workload.name()).collect_vec();
            observer.read_logs(hosts, Detail::Runs).await;
        }
        let answers = observer.answers(&all).into_iter();
        for (job, recipient, answer) in answers.filter(|(job, ..)| job.header.batch == batch.header.batch) {
            if answer == Answer::Declined || refused.contains(&recipient) {
                is_awaited |= !release(client, job).await.map_err(failed)?;
            } else {
                is_awaited |= answer == Answer::Imminent;
            }
        }
        if is_awaited {
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }
    Ok(())
}

/// It is the same whoever leaves the message, so that no inbox gets it twice.
fn message_id(header: &Header, recipient: Recipient) -> String {
    format!("{}x{}", header.batch.number, recipient.first_run)
}

/// Returns false only if the message has certainly not been left.
async fn offer(client: &Client, host: Option<(&DescribedWorkload<'_>, usize)>, id: String, text: String) -> bool {
    let Some((job, index)) = host else { return false };
    let posted = inbox::post(client, &job.header, format!("runs-{id}"), text, &id).await;
    // An earlier try may have arrived although its reply did not.
    let is_in_doubt = client.in_doubt.load(std::sync::atomic::Ordering::Relaxed);
    if posted.is_err_and(|failure| matches!(failure.code(), Some(400..500))) && !is_in_doubt {
        return false;
    }
    ring(client, job, index).await;
    true
}

async fn ring(client: &Client, job: &DescribedWorkload<'_>, index: usize) {
    for pod in job.pods.iter().filter(|pod| objects::completion_index(pod) == index && !objects::is_over(pod)) {
        // Without the bell, the message only comes later.
        _ = client.patch(Resource::Pods, name(&pod.metadata), &inbox::ring(&new_call_id(), None)).await;
    }
}

/// Lets the Job make its own pod. Returns false if it has changed since it was listed, as by a cancel.
async fn release(client: &Client, job: &DescribedWorkload<'_>) -> Result<bool, Failure> {
    // Until now its cancels went only to the recipient's inbox.
    let cancelled = objects::cancelled(job.job).into_iter().join(" ");
    if !cancelled.is_empty() {
        let call = new_call_id();
        inbox::post(client, &job.header, format!("cancel-{call}"), cancelled, &call).await?;
    }
    let metadata = json!({
        "resourceVersion": job.job.metadata.resource_version,
        "annotations": { names::HANDED_TO: null },
        "labels": { names::SHELF_LABEL: null },
    });
    let change = json!({ "metadata": metadata, "spec": { "parallelism": 1 } }).to_string();
    match client.send(&Request::patch(Resource::Jobs, job.workload.name(), &change).conditional()).await {
        Err(failure) if failure.code() == Some(409) => Ok(false),
        Err(failure) if failure.code() != Some(404) => Err(failure),
        _ => Ok(true),
    }
}

/// Finishes the hand-overs of commands that were killed, whose runs would otherwise keep their slots empty. A watch does
/// this as far as it can.
#[derive(Default)]
pub struct Adopter {
    /// The Jobs, by uid, whose messages are known to be in their inboxes.
    delivered: HashSet<String>,
}

impl Adopter {
    /// `observer` has read the logs of `jobs`.
    pub async fn adopt(&mut self, client: &Client, observer: &Observer<'_>, jobs: &[DescribedWorkload<'_>]) {
        let all = jobs.iter().collect_vec();
        for (job, recipient, answer) in observer.answers(&all) {
            let age = objects::age_seconds(&job.job.metadata, client.now_millis());
            if age < ABANDONED_SECONDS || objects::has_ended(job.job) {
                continue;
            }
            match answer {
                Answer::Taken => _ = self.delivered.insert(job.workload.key().to_owned()),
                // Later than this, its runs are about to be reported as never started.
                Answer::Declined if age < SUBMITTING_SECONDS - ABANDONED_SECONDS => _ = release(client, job).await,
                Answer::Imminent | Answer::Later if !self.delivered.contains(job.workload.key()) => {
                    let Some(host) = observer.recipient(&all, recipient) else { continue };
                    if deliver(client, job, recipient, host).await.is_ok() {
                        self.delivered.insert(job.workload.key().to_owned());
                    }
                }
                _ => {}
            }
        }
    }
}

async fn deliver(
    client: &Client,
    job: &DescribedWorkload<'_>,
    recipient: Recipient,
    (host, index): (&DescribedWorkload<'_>, usize),
) -> Result<(), Failure> {
    let Some(text) = annotation(&job.job.metadata, names::OFFER) else { return Ok(()) };
    let (id, inbox) = (message_id(&job.header, recipient), names::cancel_config_map(&host.header));
    let messages = match client.fetch::<ConfigMap>(&Request::get(Resource::ConfigMaps, &inbox).once()).await {
        Err(failure) if failure.code() == Some(404) => None,
        other => other?.data,
    };
    if !messages.is_some_and(|messages| messages.contains_key(&format!("runs-{id}"))) {
        // Its maker may only be slow. Without its call's label, no rollback takes the Job from runs that have started.
        let claim = json!({ "metadata": { "labels": { names::CALL_LABEL: null } } }).to_string();
        client.send(&Request::patch(Resource::Jobs, job.workload.name(), &claim).once()).await?;
        inbox::post(client, &host.header, format!("runs-{id}"), text.to_owned(), &id).await?;
    }
    ring(client, host, index).await;
    Ok(())
}
