//! Puts Jobs that have handed over their runs on a shelf. `shelves.rs` says what that is for.

use futures::future::join_all;
use itertools::Itertools;
use serde_json::json;

use super::client::{Client, Request, Resource};
use super::described::DescribedWorkload;
use super::objects;
use super::remembered::SHELF_SIZE;
use super::render::names;

/// The runs of the latest batches are the likeliest to be cancelled, so their Jobs are not shelved yet.
const RECENT_BATCHES: u32 = 10;

/// Fills a shelf if enough Jobs are due. `jobs` are what `selector` has just listed. A shelf that is left incomplete
/// costs only time, and its Jobs are due again.
pub async fn shelve(client: &Client, selector: &str, jobs: &[DescribedWorkload<'_>], latest_batch: u32) {
    let remembered = client.shelves.get(selector);
    let is_due = |job: &&DescribedWorkload<'_>| {
        objects::handed_to(job.job).is_some()
            && job.header.batch.number + RECENT_BATCHES <= latest_batch
            && !remembered.by_uid.contains_key(job.workload.key())
    };
    let due = jobs.iter().filter(is_due).take(SHELF_SIZE).collect_vec();
    if due.len() < SHELF_SIZE {
        return;
    }
    let shelf = format!("{:08x}", fastrand::u32(..));
    let put = async |job: &DescribedWorkload<'_>| {
        // A Job that has been released meanwhile must not be shelved.
        let revision = &job.job.metadata.resource_version;
        let change = json!({ "metadata": { "resourceVersion": revision, "labels": { names::SHELF_LABEL: shelf } } });
        _ = client.send(&Request::patch(Resource::Jobs, job.workload.name(), &change.to_string()).once()).await;
    };
    join_all(due.into_iter().map(put)).await;
}
