//! The lines that sum up a plan: its containers, what they hold and for how long, and what is at stake.

use itertools::Itertools;

use super::cost::hours;
use super::percent;
use crate::cli::ui::duration;
use crate::model::error::{count, grouped};
use crate::planner::plan::{Estimate, Plan, Totals};
use crate::planner::spec::TargetName;

pub fn headline(plan: &Plan) -> String {
    let remark = if plan.has_queues() {
        format!("queued; all at once they would take {}", grouped(plan.containers_without_queues as u128))
    } else if plan.is_optimal() {
        "optimal: no fewer hold them all".to_owned()
    } else {
        format!("at least {} are needed", grouped(plan.lower_bound as u128))
    };
    let (runs, containers) = (count(plan.runs.len(), "run"), count(plan.containers.len(), "container"));
    format!("{}: {runs} in {containers} ({remark})", plan.spec.name)
}

pub fn lines(plan: &Plan) -> Vec<String> {
    let totals = plan.totals();
    let mut lines = vec![headline(plan), requested(&totals)];
    if totals.gpus.counted().is_some() && totals.tpu_chips > 0 {
        lines.push(format!("and {}", count(totals.tpu_chips as usize, "TPU chip")));
    }
    let at_once = plan.containers_at_once();
    let turns = (at_once < plan.containers.len()).then(|| format!("{} at a time", count(at_once, "container")));
    let time = plan.seconds().map(|seconds| format!("about {} in all", duration(seconds as i64)));
    lines.extend(Some(turns.into_iter().chain(time).join(", ")).filter(|line| !line.is_empty()));
    let unit = if totals.gpus.counted().is_some() { "GPU-hours" } else { "container-hours" };
    for Estimate { max_parallel, seconds, hours: held } in plan.cheaper_limits() {
        let time = duration(seconds as i64);
        lines.push(format!("max_parallel = {max_parallel} would hold {} {unit}, and take {time}", hours(held)));
    }
    lines.extend(cost_of_an_eviction(plan));
    lines
}

fn requested(totals: &Totals) -> String {
    let full = format!("{} full", percent(totals.fullness));
    match (totals.gpus.counted(), totals.gpu_hours.zip(totals.container_hours)) {
        (None, _) if totals.tpu_chips > 0 => format!("{} requested", count(totals.tpu_chips as usize, "TPU chip")),
        (None, None) => format!("no GPUs requested; the containers are {full}"),
        (None, Some((_, held))) => {
            format!("no GPUs requested; the containers are {full}, for {} container-hours", hours(held))
        }
        (Some(gpus), None) => format!("{gpus} requested, {full}"),
        (Some(gpus), Some((held, _))) => format!("{gpus} requested, {full}, for {} GPU-hours", hours(held)),
    }
}

fn cost_of_an_eviction(plan: &Plan) -> Option<String> {
    // On Slurm, a container's records outlive it.
    if plan.spec.output.is_some() || plan.spec.is_on_this_machine() || plan.spec.target == TargetName::Slurm {
        return None;
    }
    let queues = plan.containers.iter().filter(|container| container.waiting > 0);
    let longest = queues.max_by_key(|container| (container.seconds, container.runs.len()))?;
    let held = longest.seconds.map(|seconds| seconds as f64 / 3600.0 * plan.gpus_of(longest).number());
    let held = held.filter(|held| *held > 0.0).map(|held| format!(" ({} GPU-hours)", hours(held))).unwrap_or_default();
    Some(format!(
        "without `output`, an eviction can repeat up to {}{held}: all of a queue that no command has seen succeed",
        count(longest.runs.len(), "run")
    ))
}
