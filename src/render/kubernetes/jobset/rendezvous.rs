//! The variables by which a run's workers find each other, as text for the runner.

use std::fmt::Write;

use super::super::form::Unit;
use super::{WORKER, address, is_gang, pathways, policies};
use crate::render::script::stripped;

/// torchrun's default.
const TORCH_PORT: u32 = 29_500;
const JAX_PORT: u32 = 6002;

pub fn write(unit: &Unit<'_>, out: &mut String) {
    let plan = &unit.launch.plan;
    // Runs that share a node get their ports from the runner, and have nobody to meet.
    let Some(placed) = plan.runs_in(unit.container).find(|placed| placed.run.fraction.is_integer()) else { return };
    let (job, workers, own) = match plan.spec.jobset.pathways {
        Some(_) => (pathways::HEAD, 1, pathways::client_variables(unit.name)),
        None => (WORKER, unit.resources.workers(), of_frameworks(unit)),
    };
    _ = write!(out, "\nexport SWEEP_WORKER=$((sweep_slice * {} + JOB_COMPLETION_INDEX))", unit.resources.nodes);
    _ = write!(out, "\nexport SWEEP_WORKERS={workers}");
    let general = [("JOBSET_NAME", unit.name.to_owned()), ("REPLICATED_JOB_NAME", job.to_owned())];
    // No value holds any of the user's text, so none needs quotes.
    for (name, value) in general.into_iter().chain(own) {
        if !plan.variant_of(placed).env.0.contains_key(name) {
            _ = write!(out, " {name}={value}");
        }
    }
    if is_gang(&plan.spec, unit.resources) {
        let functions = stripped(include_str!("../../../../templates/runner/workers.sh"));
        _ = write!(out, "\n{functions}\nsweep_join_workers {}", policies::CANCELLED);
    }
}

fn of_frameworks(unit: &Unit<'_>) -> Vec<(&'static str, String)> {
    let (resources, leader) = (unit.resources, address(unit.name, WORKER));
    let mut variables = Vec::new();
    let mut add = |names: &[&'static str], value: &dyn ToString| {
        variables.extend(names.iter().map(|name| (*name, value.to_string())));
    };
    add(&["NNODES", "PET_NNODES"], &resources.workers());
    add(&["NODE_RANK", "PET_NODE_RANK"], &"$SWEEP_WORKER");
    add(&["MASTER_ADDR", "PET_MASTER_ADDR"], &leader);
    add(&["MASTER_PORT", "PET_MASTER_PORT"], &format!("${{MASTER_PORT-{TORCH_PORT}}}"));
    if resources.gpu > 0 {
        add(&["GPUS_PER_NODE", "PET_NPROC_PER_NODE"], &resources.gpu);
    }
    // Within a slice, JAX finds its peers from what GKE sets.
    if resources.tpu.is_none() {
        add(&["JAX_COORDINATOR_ADDRESS"], &format!("{leader}:{JAX_PORT}"));
    } else if resources.slices > 1 {
        add(&["MEGASCALE_NUM_SLICES"], &resources.slices);
        add(&["MEGASCALE_SLICE_ID"], &"$sweep_slice");
        add(&["MEGASCALE_COORDINATOR_ADDRESS"], &leader);
    }
    variables
}
