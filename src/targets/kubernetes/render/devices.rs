//! How a pod asks for its GPUs or TPU chips, and finds the nodes that have them.

use itertools::Itertools;

use crate::model::error::{Diagnostic, Diagnostics};
use crate::model::value::{Table, Value};
use crate::planner::expr::table;
use crate::planner::plan::Plan;
use crate::planner::spec::{Resources, Spec, Tpu};

const GPU: &str = "nvidia.com/gpu";
const TPU: &str = "google.com/tpu";

/// Returns the resource's name, and how many of it to ask for. Since GKE 1.28, a TPU needs no privileged container.
pub fn request<'a>(spec: &'a Spec, resources: &Resources) -> (&'a str, u32) {
    match &resources.tpu {
        Some(tpu) => (TPU, tpu.chips_per_node()),
        None => (spec.kubernetes.gpu_resource.as_ref().map_or(GPU, |name| &name.0), resources.gpu),
    }
}

pub fn node_selector(spec: &Spec, resources: &Resources) -> Table {
    let key = |usual| spec.kubernetes.accelerator_label.as_ref().map_or(usual, |key| key.0.as_str());
    match (&resources.tpu, resources.gpu_machine(), &resources.accelerator) {
        (Some(tpu), ..) => slice_selector(tpu),
        (_, Some(machine), _) => Table::from_iter([(key("cloud.google.com/gke-accelerator"), machine.label.into())]),
        (.., name) => name.iter().map(|name| (key("nvidia.com/gpu.product"), name.as_str().into())).collect(),
    }
}

fn slice_selector(tpu: &Tpu) -> Table {
    let (family, topology) = (tpu.family, tpu.topology.as_str());
    let policy = (family.name == "tpu7x" && tpu.nodes() > 1)
        .then(|| format!("{}-{}-{topology}-placement-policy", family.name, tpu.cores()));
    [
        ("cloud.google.com/gke-tpu-accelerator", family.label.into()),
        ("cloud.google.com/gke-tpu-topology", topology.into()),
    ]
    .into_iter()
    .chain(policy.map(|policy| ("cloud.google.com/placement-policy-name", policy.into())))
    .collect()
}

/// Returns the tolerations that the nodes with these devices need. By custom, such a node's taint is named after its
/// resource. Only some clusters add the toleration themselves, and none for a pod that asks for a part of a GPU.
pub fn tolerations(spec: &Spec, resources: &Resources) -> Vec<Value> {
    let (resource, number) = request(spec, resources);
    if number == 0 {
        return Vec::new();
    }
    // A node has the usual taint even if its cards are offered as MIG slices, or under another name.
    let keys = [resource].into_iter().chain(resource.starts_with("nvidia.com/").then_some(GPU)).dedup();
    let written = || spec.kubernetes.tolerations.iter().flat_map(|list| &list.0).filter_map(|own| own.key.as_ref());
    let keys = keys.filter(|key| written().all(|own| own.0 != *key));
    keys.map(|key| table([("key", key.into()), ("operator", "Exists".into())])).collect()
}

/// Runs can share the GPUs of one node, and nothing else.
pub fn check_shares(plan: &Plan, diagnostics: &mut Diagnostics) {
    let parts = plan.runs.iter().filter(|placed| !placed.run.fraction.is_integer());
    let is_whole = |resources: &Resources| resources.workers() > 1 || resources.tpu.is_some();
    if let Some(variant) =
        parts.map(|placed| plan.variant_of(placed)).find(|variant| is_whole(&variant.shape.resources))
    {
        let error = Diagnostic::error("a run on several nodes or on a TPU cannot share them with another")
            .at(variant.node_fraction.as_ref().map(|fraction| &fraction.span));
        diagnostics
            .push(error.hint("leave `node_fraction` out for these runs, or give them [[overrides]] with one GPU node"));
    }
}
