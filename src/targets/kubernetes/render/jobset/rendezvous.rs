//! The variables by which a run's workers find each other, as text for the runner.

use std::cell::LazyCell;
use std::fmt::Write;

use super::workers::{WORKER, address, is_gang};
use super::{pathways, policies};
use crate::planner::plan::{Invoker, Placed, Plan};
use crate::targets::kubernetes::render::form::Unit;
use crate::targets::runner::Script;
use crate::targets::runner::shell::stripped;

/// torchrun's default.
const TORCH_PORT: u32 = 29_500;
const JAX_PORT: u32 = 6002;
/// The usual variables, and the names by which torchrun reads them.
const FOR_TORCHRUN: [(&str, &str); 5] = [
    ("NNODES", "PET_NNODES"),
    ("NODE_RANK", "PET_NODE_RANK"),
    ("MASTER_ADDR", "PET_MASTER_ADDR"),
    ("MASTER_PORT", "PET_MASTER_PORT"),
    ("GPUS_PER_NODE", "PET_NPROC_PER_NODE"),
];

pub fn write(unit: &Unit<'_>, out: &mut String) {
    let plan = &unit.batch.plan;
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
    for (name, value) in general.iter().chain(&own).filter(|(name, _)| !is_given(plan, placed, name)) {
        _ = write!(out, " {name}={value}");
    }
    write_for_torchrun(plan, placed, &own, out);
    if is_gang(&plan.spec, unit.resources) {
        let functions = stripped(include_str!("../../../../../templates/runner/workers.sh"));
        _ = write!(out, "\n{functions}\nsweep_join_workers {}", policies::CANCELLED);
        out.extend(policies::limit_starts(plan.spec.retries, plan.spec.kubernetes.max_restarts()));
    }
}

fn is_given(plan: &Plan, placed: &Placed, name: &str) -> bool {
    plan.variant_of(placed).env.0.contains_key(name) || plan.spec.secrets.iter().any(|secret| secret.name == name)
}

/// Exports each of torchrun's variables as a copy of its usual one, whether that is among our `own` or the user has
/// given it.
fn write_for_torchrun(plan: &Plan, placed: &Placed, own: &[(&str, String)], out: &mut String) {
    let run_env = LazyCell::new(|| env_of_run(plan, placed));
    for (usual, copy) in FOR_TORCHRUN.into_iter().filter(|(_, copy)| !is_given(plan, placed, copy)) {
        let is_given = is_given(plan, placed, usual);
        if is_given && let Some((_, value)) = run_env.iter().find(|(name, _)| *name == usual) {
            out.push('\n');
            Script::write_exports(&[(copy, value)], out);
        } else if is_given || own.iter().any(|(name, _)| *name == usual) {
            _ = write!(out, "\nexport {copy}=\"${usual}\"");
        }
    }
}

/// Returns the variables that differ between runs. They are not the container's, and are set only as their run starts.
fn env_of_run<'a>(plan: &'a Plan, placed: &Placed) -> Vec<(&'a str, String)> {
    Invoker::quiet(plan).invocation(placed).map(|invocation| invocation.env.clone()).unwrap_or_default()
}

fn of_frameworks(unit: &Unit<'_>) -> Vec<(&'static str, String)> {
    let (resources, leader) = (unit.resources, address(unit.name, WORKER));
    let mut variables = vec![
        ("NNODES", resources.workers().to_string()),
        ("NODE_RANK", "$SWEEP_WORKER".to_owned()),
        ("MASTER_ADDR", leader.clone()),
        ("MASTER_PORT", format!("${{MASTER_PORT-{TORCH_PORT}}}")),
    ];
    if resources.gpu > 0 {
        variables.push(("GPUS_PER_NODE", resources.gpu.to_string()));
    }
    // Within a slice, JAX finds its peers from what GKE sets.
    if resources.tpu.is_none() {
        variables.push(("JAX_COORDINATOR_ADDRESS", format!("{leader}:{JAX_PORT}")));
    } else if resources.slices > 1 {
        variables.extend([
            ("MEGASCALE_NUM_SLICES", resources.slices.to_string()),
            ("MEGASCALE_SLICE_ID", "$sweep_slice".to_owned()),
            ("MEGASCALE_COORDINATOR_ADDRESS", leader),
        ]);
    }
    variables
}
