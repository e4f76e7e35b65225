//! Hands the runs of a new Job to a live container of an earlier one.
//!
//! The Job is made first, with no pods, and stays as the record of its runs. The runner prints a record of each run that
//! it takes, and lists them all as it ends. If it has ended without them, the Job is released to run them itself.

use std::time::{Duration, Instant};

use futures::future::join_all;
use itertools::Itertools;
use serde_json::json;

use super::cancel::KUBELET_DELAY;
use super::client::{Client, Resource};
use super::described::DescribedWorkload;
use super::objects::{self, name};
use super::observe::{self, Observer};
use super::render::names;
use super::states::Answer;
use super::{inbox, kinds};
use crate::model::error::{Diagnostics, Result};
use crate::model::run::Recipient;
use crate::planner::plan::Batch;
use crate::targets::runner::Script;
use crate::targets::target::{Detail, Which};

const LOOK_EVERY: Duration = Duration::from_millis(500);

/// Returns once each running recipient has answered. If this is cut short, `status` still tells what became of the runs.
pub async fn hand_over(client: &Client, batch: &Batch, call: &str) -> Result<()> {
    let (id, failed) = (&batch.header.id, |failure| client.error(failure));
    let (selector, patience) = (kinds::within(client.target(), &names::selector(id)), Instant::now() + KUBELET_DELAY);
    let (mut script, mut messages) = (Script::new(batch), Vec::new());
    for container in &batch.plan.containers {
        if let Some(recipient) = container.recipient {
            messages.push((recipient, script.message(container, recipient)?));
        }
    }
    let (mut observer, mut is_awaited) = (Observer::new(client), !messages.is_empty());
    while is_awaited && Instant::now() < patience && !client.environment.interrupt.happened() {
        let (workloads, pods) = observe::fetch(client, &selector).await.map_err(failed)?;
        let jobs =
            observer.describe(workloads.iter(), pods.iter(), Which::Launch(id), &mut Diagnostics::default()).await?;
        let all = jobs.iter().collect_vec();
        let held = jobs.iter().filter(|job| job.header.batch == batch.header.batch);
        let held = held.filter_map(|job| Some((objects::handed_to(job.job)?, job))).collect_vec();

        let offer = async |(recipient, text): (Recipient, String)| {
            let host = observer.recipient(&all, recipient);
            (recipient, offer(client, host, text, &format!("{call}x{}", recipient.first_run)).await)
        };
        let is_first_look = !messages.is_empty();
        let offered = join_all(messages.drain(..).map(offer)).await;
        observer.read_logs(&jobs, Detail::Runs).await;
        // The pods that were listed before the offers may have been outdated by then.
        is_awaited = is_first_look;
        for (recipient, job) in held {
            let answer =
                if offered.contains(&(recipient, false)) { Answer::Declined } else { observer.answer(&all, job) };
            if answer == Answer::Declined {
                let annotations = json!({ names::HANDED_TO: null });
                let release = json!({ "metadata": { "annotations": annotations }, "spec": { "parallelism": 1 } });
                client.patch(Resource::Jobs, job.workload.name(), &release).await.map_err(failed)?;
            }
            is_awaited |= answer == Answer::Imminent;
        }
        if is_awaited {
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }
    Ok(())
}

/// Returns false only if the message has certainly not been left.
async fn offer(client: &Client, host: Option<(&DescribedWorkload<'_>, usize)>, text: String, id: &str) -> bool {
    let Some((job, index)) = host else { return false };
    let posted = inbox::post(client, &job.header, format!("runs-{id}"), text, id).await;
    // An earlier try may have arrived although its reply did not.
    let is_in_doubt = client.in_doubt.load(std::sync::atomic::Ordering::Relaxed);
    if posted.is_err_and(|failure| matches!(failure.code(), Some(400..500))) && !is_in_doubt {
        return false;
    }
    for pod in job.pods.iter().filter(|pod| objects::completion_index(pod) == index && !objects::is_over(pod)) {
        // Without the bell, the message only comes later.
        _ = client.patch(Resource::Pods, name(&pod.metadata), &inbox::ring(id, None)).await;
    }
    true
}
