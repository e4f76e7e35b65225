//! How many of a batch's containers the namespace's ResourceQuotas let run at once.

use itertools::Itertools;
use serde_json::Value;

use super::check::pod_templates;
use super::client::{CORE, Client, Request, Resource};
use super::doctor::room;
use super::render::Manifest;
use crate::targets::target::Capacity;

/// Returns `None` if there are none, or if this user may not read them.
pub async fn fetch(client: &Client) -> Option<Vec<Value>> {
    let request = Request::get(Resource::Other(CORE, "resourcequotas"), "").once();
    client.list::<Value>(request).await.ok().map(|(quotas, _)| quotas).filter(|quotas| !quotas.is_empty())
}

pub fn capacity(samples: &[Manifest], quotas: &[Value]) -> Option<Capacity> {
    let samples = samples.iter().filter(|manifest| manifest.is_sample);
    let samples: Vec<Value> = samples.filter_map(|sample| serde_json::from_str(&sample.json).ok()).collect();
    let pods = samples.iter().flat_map(pod_templates).map(|template| &template["spec"]).collect_vec();
    room::capacity(&pods, quotas)
}
