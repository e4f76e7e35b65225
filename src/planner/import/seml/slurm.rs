//! seml's `slurm` block, as a node's resources and the share of it that a run gets.

use itertools::Itertools;

use crate::model::error::{Diagnostic, Diagnostics};
use crate::model::value::Value;
use crate::planner::document::Node;
use crate::planner::import::draft::{Draft, Settings};
use crate::planner::import::fields::{self, left_out};

const ELSEWHERE: &str = "[resources] describes the node, and [kubernetes] picks a queue or nodes";

pub fn read(slurm: &Node, draft: &mut Draft, diagnostics: &mut Diagnostics) {
    let [first, others @ ..] = slurm.one_or_many() else { return };
    if let Some(second) = others.first() {
        let warning = Diagnostic::warning("only the first Slurm configuration is carried over").at(&second.span);
        diagnostics.push(warning.hint("keep the others as [profiles.NAME]"));
    }
    let mut resources = Settings::new();
    for (key, node) in given(first, diagnostics) {
        match key {
            "experiments_per_job" => {
                let runs = diagnostics.keep(fields::positive_integer(node)).filter(|runs| *runs > 1);
                draft.settings.extend(runs.map(|runs| ("node_fraction".to_owned(), format!("1/{runs}").into())));
            }
            "max_simultaneous_jobs" => {
                let jobs = diagnostics.keep(fields::positive_integer(node));
                draft.settings.extend(jobs.map(|jobs| ("max_parallel".to_owned(), Value::Int(jobs))));
            }
            "sbatch_options" => {
                for (option, node) in given(node, diagnostics) {
                    add_option(option, node, &mut resources, &mut draft.settings, diagnostics);
                }
            }
            _ => diagnostics.push(left_out(key, node).hint(ELSEWHERE)),
        }
    }
    draft.tables.push(("resources", resources));
}

fn given<'a>(node: &'a Node, diagnostics: &mut Diagnostics) -> Vec<(&'a str, &'a Node)> {
    let entries = diagnostics.keep(fields::table(node)).into_iter().flatten();
    entries.filter_map(|(key, _)| Some((key.as_str(), fields::optional(node, key)?))).collect()
}

fn add_option(option: &str, node: &Node, resources: &mut Settings, top: &mut Settings, diagnostics: &mut Diagnostics) {
    let text = fields::word(node).unwrap_or_default();
    let (settings, key, value) = match option.trim_start_matches('-') {
        "nodes" | "N" | "ntasks" | "n" if text == "1" => return,
        "cpus-per-task" | "c" => (resources, "cpu", fields::positive_integer(node).ok().map(Value::Int)),
        "mem" => (resources, "memory", memory(&text)),
        "time" | "t" => (top, "timeout", duration(&text)),
        name @ ("gres" | "gpus" | "gpus-per-node" | "G") => {
            let request = if name == "gres" { text.strip_prefix("gpu:") } else { Some(text.as_str()) };
            let request = request.filter(|request| !request.contains(','));
            let (kind, count) = request.map(|request| request.rsplit_once(':').unwrap_or(("", request))).unzip();
            if let Some(kind) = kind.filter(|kind| !kind.is_empty()) {
                let warning = Diagnostic::warning(format!("the kind of GPU, `{kind}`, is not carried over"));
                diagnostics
                    .push(warning.at(&node.span).hint("set `resources.accelerator` to your cluster's name for it"));
            }
            (resources, "gpu", count.and_then(|count| count.parse().ok()).map(Value::Int))
        }
        _ => return diagnostics.push(left_out(option, node).hint(ELSEWHERE)),
    };
    match value.filter(|_| settings.iter().all(|(known, _)| known != key)) {
        Some(value) => settings.push((key.to_owned(), value)),
        None => diagnostics.push(left_out(option, node).hint(format!("set `{key}` yourself"))),
    }
}

/// Slurm's units are powers of 1024, and a bare number is mebibytes.
fn memory(text: &str) -> Option<Value> {
    let text = text.to_uppercase();
    let text = text.strip_suffix('B').unwrap_or(&text);
    let (amount, unit) = text.split_at(text.find(['K', 'M', 'G', 'T']).unwrap_or(text.len()));
    let amount = amount.trim().parse::<u32>().ok().filter(|amount| *amount > 0 && unit.len() <= 1)?;
    Some(format!("{amount}{}i", if unit.is_empty() { "M" } else { unit }).into())
}

/// `m`, `m:s`, `h:m:s`, `d-h`, `d-h:m` or `d-h:m:s`.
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
