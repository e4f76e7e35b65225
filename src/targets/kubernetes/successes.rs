//! Keeps the successes that a command has seen in a running pod, so that a pod which replaces it repeats none of them.
//!
//! With `output`, the runner leaves marks of its own. Without it, this is all that outlives the pod. The records go in
//! one ConfigMap for each batch, which later pods mount. It is done as far as the user's rights and its 1 MiB allow.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use serde_json::json;

use super::client::{Client, Request, Resource};
use super::described::DescribedWorkload;
use super::inbox::{self, Data};
use super::objects::{self, name};
use super::render::{Kind, names};
use super::states::Evidence;
use crate::model::run::Member;
use crate::model::run::record::Records;

/// The ConfigMap goes when this many of its batch's Jobs have all gone, so it cannot outlast a `delete` that it races.
const MOST_OWNERS: usize = 20;

/// What is known to be in the ConfigMaps, by their names.
#[derive(Default)]
pub struct Successes(HashMap<String, Data>);

impl Successes {
    /// Adds what `evidence` has of running pods to the ConfigMaps, and what they have to `evidence`.
    pub async fn exchange<'m>(
        &mut self,
        client: &Client,
        jobs: &[DescribedWorkload<'_>],
        members_of: impl Fn(&DescribedWorkload<'_>) -> &'m [Vec<Member>],
        evidence: &mut Evidence,
    ) {
        let is_at_stake = |job: &&DescribedWorkload<'_>| {
            let has_shared_containers =
                job.header.linger > 0 || members_of(job).iter().any(|members| members.len() > 1);
            job.workload.kind == Kind::Job
                && !job.header.output
                && objects::handed_to(job.job).is_none()
                && has_shared_containers
        };
        let batches = jobs.iter().filter(is_at_stake).into_group_map_by(|job| names::done_config_map(&job.header));
        for (config_map, jobs) in batches {
            let mut seen = Vec::new();
            for (job, pod) in jobs.iter().flat_map(|job| job.pods.iter().map(move |pod| (*job, *pod))) {
                let members = members_of(job).get(objects::completion_index(pod));
                let records = evidence.logs.get(name(&pod.metadata)).filter(|_| objects::is_running(pod));
                seen.extend(
                    members.zip(records).map(|(members, records)| (names::done_key(members), records.successes().0)),
                );
            }
            seen.retain(|(_, successes)| !successes.is_empty());
            if seen.is_empty() && !jobs.iter().any(|job| has_lost_a_pod(job)) {
                continue;
            }

            let request = Request::get(Resource::ConfigMaps, &config_map).once();
            let is_known = |(key, successes): &(String, Records)| {
                let kept = self.0.get(&config_map).and_then(|data| data.get(key));
                kept.is_some_and(|kept| united(Some(kept), successes) == *kept)
            };
            // Another command may have added to it, so it is read again before each change.
            if !self.0.contains_key(&config_map) || !seen.iter().all(is_known) {
                let fetched = client.fetch::<ConfigMap>(&request).await.ok().and_then(|found| found.data);
                self.0.insert(config_map.clone(), fetched.unwrap_or_default());
            }
            let kept = self.0.entry(config_map.clone()).or_default();
            let changes = seen.iter().map(|(key, successes)| (key.clone(), united(kept.get(key), successes)));
            let changes: BTreeMap<_, _> = changes.filter(|(key, text)| kept.get(key) != Some(text)).collect();
            if !changes.is_empty() && write(client, &config_map, &jobs, &changes).await {
                kept.extend(changes);
            }
            let records = kept.iter().map(|(key, text)| ((config_map.clone(), key.clone()), Records::of(text)));
            evidence.successes.extend(records);
        }
    }
}

fn has_lost_a_pod(job: &DescribedWorkload<'_>) -> bool {
    let is_lost = |pod: &&Pod| objects::disruption(pod).is_some() || pod.metadata.deletion_timestamp.is_some();
    let has_none_running = !job.pods.iter().any(|pod| objects::is_running(pod));
    let has_begun = job.job.status.as_ref().is_some_and(|status| status.start_time.is_some());
    job.pods.iter().any(is_lost) || (has_begun && has_none_running && !objects::has_ended(job.job))
}

fn united(kept: Option<&String>, successes: &Records) -> String {
    let mut records = Records::of(kept.map_or("", String::as_str));
    records.extend(successes.clone());
    records.successes().to_string()
}

async fn write(client: &Client, config_map: &str, jobs: &[&DescribedWorkload<'_>], changes: &Data) -> bool {
    let open = jobs.iter().rev().filter(|job| !objects::has_ended(job.job)).take(MOST_OWNERS);
    let owner = |job: &&DescribedWorkload<'_>| json!({ "apiVersion": "batch/v1", "kind": "Job", "name": job.workload.name(), "uid": job.job.metadata.uid });
    let owners = open.map(owner).collect_vec();
    !owners.is_empty() && inbox::add_to_config_map(client, config_map, &jobs[0].header, changes, &owners).await.is_ok()
}
