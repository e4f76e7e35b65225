//! Describes the packing as one row of blocks for each container. A row runs along its GPUs, or from 0 to 1 if it has
//! none.

use std::collections::HashMap;

use itertools::Itertools;
use serde_json::{Value as Json, json};

use crate::model::error::count;
use crate::planner::plan::{Container, Plan};

pub fn describe(plan: &Plan) -> Json {
    let totals = plan.totals();
    let runs = format!("Launched together, {}", count(plan.runs.len(), "run"));
    let containers = count(plan.containers.len(), "container");
    let gpus = totals.gpus.counted().map(|gpus| format!(" with {gpus}")).unwrap_or_default();
    let proof = if plan.is_optimal() { " No packing has fewer." } else { "" };
    let verb = if plan.runs.len() == 1 { "takes" } else { "take" };
    json!({
        "summary": format!("{runs} {verb} {containers}{gpus}.{proof}"),
        "containers": plan.containers.iter().map(|container| row(plan, container)).collect_vec(),
    })
}

fn row(plan: &Plan, container: &Container) -> Json {
    let node_width = plan.shape_of(container).resources.gpu.max(1);
    // This maps each device to how much of it the earlier blocks have taken.
    let mut taken = HashMap::<u32, f64>::new();
    let block = |&position: &usize| {
        let (fraction, devices) = (plan.runs[position].run.fraction, &plan.runs[position].devices);
        let needed = f64::from(node_width) * *fraction.numer() as f64 / *fraction.denom() as f64;
        let taken = taken.entry(devices.start).or_default();
        let start = f64::from(devices.start) + *taken;
        *taken += needed;
        json!({ "run": position, "start": start, "width": needed, "share": fraction.to_string() })
    };
    json!({ "gpus": plan.resources_of(container).gpu, "blocks": container.runs.iter().map(block).collect_vec() })
}
