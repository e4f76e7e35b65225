//! Converts seml's `slurm` block to a node's resources and the share of the node that a run gets.

use itertools::Itertools;

use crate::model::error::{Diagnostic, Diagnostics};
use crate::model::value::Value;
use crate::planner::document::Node;
use crate::planner::import::draft::{Draft, Settings};
use crate::planner::import::fields::{self, left_out};

const SLURM_HINT: &str = "[resources] describes the node, and [kubernetes] picks a queue or nodes";

pub fn read(slurm: &Node, draft: &mut Draft, diagnostics: &mut Diagnostics) {
    let [first, others @ ..] = slurm.one_or_many() else { return };
    if let Some(second) = others.first() {
        let warning = Diagnostic::warning("only the first Slurm configuration is carried over").at(&second.span);
        diagnostics.push(warning.hint("keep the others as [profiles.NAME]"));
    }
    let mut resources = Settings::new();
    for (key, node) in non_null_entries(first, diagnostics) {
        match key {
            "experiments_per_job" => {
                if let Some(runs @ 2..) = diagnostics.keep(fields::positive_integer(node)) {
                    draft.settings.push(("node_fraction".to_owned(), format!("1/{runs}").into()));
                }
            }
            "max_simultaneous_jobs" => {
                if let Some(jobs) = diagnostics.keep(fields::positive_integer(node)) {
                    draft.settings.push(("max_parallel".to_owned(), Value::Int(jobs)));
                }
            }
            "sbatch_options" => {
                for (option, node) in non_null_entries(node, diagnostics) {
                    add_option(option, node, &mut resources, &mut draft.settings, diagnostics);
                }
            }
            _ => diagnostics.push(left_out(key, node).hint(SLURM_HINT)),
        }
    }
    draft.tables.push(("resources", resources));
}

fn non_null_entries<'a>(node: &'a Node, diagnostics: &mut Diagnostics) -> Vec<(&'a str, &'a Node)> {
    let entries = diagnostics.keep(fields::table(node)).into_iter().flatten();
    entries.filter_map(|(key, _)| Some((key.as_str(), fields::optional(node, key)?))).collect()
}

/// Converts one of the `sbatch_options` to a key of `resources` or of the top level, or warns that it is left out.
fn add_option(
    option: &str,
    node: &Node,
    resources: &mut Settings,
    top_level: &mut Settings,
    diagnostics: &mut Diagnostics,
) {
    let text = fields::string(node).unwrap_or_default();
    let (settings, key, value) = match option.trim_start_matches('-') {
        "nodes" | "N" | "ntasks" | "n" if text == "1" => return,
        "cpus-per-task" | "c" => (resources, "cpu", fields::positive_integer(node).ok().map(Value::Int)),
        "mem" => (resources, "memory", memory(&text)),
        "time" | "t" => (top_level, "timeout", duration(&text)),
        name @ ("gres" | "gpus" | "gpus-per-node" | "G") => {
            let request = if name == "gres" { text.strip_prefix("gpu:") } else { Some(text.as_str()) };
            (resources, "gpu", request.and_then(|request| gpu_count(request, node, diagnostics)))
        }
        _ => return diagnostics.push(left_out(option, node).hint(SLURM_HINT)),
    };
    let is_already_set = settings.iter().any(|(known, _)| known == key);
    match value {
        Some(value) if !is_already_set => settings.push((key.to_owned(), value)),
        _ => diagnostics.push(left_out(option, node).hint(format!("set `{key}` yourself"))),
    }
}

/// Reads a request of the form `count` or `kind:count`. Returns `None` for a list of several requests.
fn gpu_count(request: &str, node: &Node, diagnostics: &mut Diagnostics) -> Option<Value> {
    if request.contains(',') {
        return None;
    }
    let (kind, count) = request.rsplit_once(':').unwrap_or(("", request));
    if !kind.is_empty() {
        let warning = Diagnostic::warning(format!("the kind of GPU, `{kind}`, is not carried over"));
        diagnostics.push(warning.at(&node.span).hint("set `resources.accelerator` to your cluster's name for it"));
    }
    count.parse().ok().map(Value::Int)
}

/// Converts an amount of memory. Slurm's units are powers of 1024, and a bare number is in mebibytes.
fn memory(text: &str) -> Option<Value> {
    let text = text.to_uppercase();
    let text = text.strip_suffix('B').unwrap_or(&text);
    let (amount, unit) = text.split_at(text.find(['K', 'M', 'G', 'T']).unwrap_or(text.len()));
    let amount = amount.trim().parse::<u32>().ok()?;
    if amount == 0 || unit.len() > 1 {
        return None;
    }
    Some(format!("{amount}{}i", if unit.is_empty() { "M" } else { unit }).into())
}

/// Converts a Slurm time limit, which has the form `m`, `m:s`, `h:m:s`, `d-h`, `d-h:m` or `d-h:m:s`.
fn duration(text: &str) -> Option<Value> {
    let parts: Vec<u32> = text.split(['-', ':']).map(str::parse).try_collect().ok()?;
    let units = match (text.contains('-'), parts.len()) {
        (true, ..=4) => "dhms",
        (false, 3) => "hms",
        (false, ..=2) => "ms",
        _ => return None,
    };
    let spelled = parts.iter().zip(units.chars()).filter(|(part, _)| **part > 0);
    let spelled = spelled.map(|(part, unit)| format!("{part}{unit}")).join("");
    (!spelled.is_empty()).then(|| spelled.into())
}
