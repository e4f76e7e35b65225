//! Reads a W&B sweep file into a draft.

mod command;
mod parameter;
mod passing;

use crate::model::error::{Diagnostic, Diagnostics, did_you_mean, grouped};
use crate::model::value::Value;
use crate::planner::document::Node;
use crate::planner::expr::table;
use crate::planner::import::draft::{DEFAULT_SAMPLES, Draft, Settings, Variation};
use crate::planner::import::fields::{self, left_out, optional, required};

const INVALID_IN_PROJECT_NAME: [char; 6] = ['/', '\\', '#', '?', '%', ':'];
const KEYS: [&str; 14] = [
    "method",
    "parameters",
    "run_cap",
    "program",
    "command",
    "image_uri",
    "name",
    "description",
    "entity",
    "project",
    "metric",
    "metrics",
    "apiVersion",
    "kind",
];

pub fn read(root: &Node, diagnostics: &mut Diagnostics) -> Draft {
    let mut draft = Draft::default();
    let variation = read_method(root, diagnostics);
    let variation = diagnostics.keep(variation).unwrap_or(Variation::Random);
    if let Some(parameters) = diagnostics.keep(required(root, "parameters")) {
        draft.common.parameters = parameter::read_all(parameters, "", &variation, diagnostics);
    }
    limit_runs(root, &variation, &mut draft, diagnostics);
    command::read(root, &mut draft, diagnostics);
    let (mut wandb, mut metrics) = (vec![("config".to_owned(), Value::Bool(true))], Settings::new());
    for (key, node) in root.entries().into_iter().flatten().filter(|(key, _)| optional(root, key).is_some()) {
        match key.as_str() {
            "description" => draft.comment = diagnostics.keep(fields::string(node)),
            "name" => {
                if let Some(name) = diagnostics.keep(fields::string(node)) {
                    draft.set_name(&name, &node.span, diagnostics);
                }
            }
            "image_uri" => {
                if let Some(image) = diagnostics.keep(fields::string(node)) {
                    draft.settings.push(("image".to_owned(), image.into()));
                }
            }
            "project" if node.as_str().is_some_and(|name| name.contains(INVALID_IN_PROJECT_NAME)) => {
                let error = Diagnostic::error("W&B refuses this project name").at(&node.span);
                diagnostics.push(error.hint(r"use none of / \ # ? % :; a team goes in `entity`"));
            }
            "entity" | "project" => {
                if let Some(name) = diagnostics.keep(fields::string(node)) {
                    wandb.push((key.clone(), name.into()));
                }
            }
            "metric" | "metrics" => {
                for metric in node.one_or_many() {
                    let read = read_metric(metric, &mut metrics, diagnostics);
                    diagnostics.keep(read);
                }
            }
            "early_terminate" => diagnostics.push(left_out(key, node).hint("every run goes to its end")),
            "controller" | "scheduler" | "job" => {
                diagnostics.push(left_out(key, node).hint("all runs are chosen beforehand, and each runs `command`"));
            }
            key if KEYS.contains(&key) => {}
            key => diagnostics.push(left_out(key, node).hint(did_you_mean(key, KEYS))),
        }
    }
    draft.tables = vec![("metrics", metrics), ("wandb", wandb)];
    draft
}

/// Reads `method`, and returns how it varies the swept keys.
fn read_method(root: &Node, diagnostics: &mut Diagnostics) -> Result<Variation, Diagnostic> {
    let node = required(root, "method")?;
    match node.as_str() {
        Some("grid") => Ok(Variation::Grid),
        Some("random") => Ok(Variation::Random),
        Some("bayes") => {
            let warning = Diagnostic::warning("Bayesian search becomes random search: no run learns from another");
            diagnostics.push(warning.at(&node.span).hint("sampler = \"sobol\" covers the space more evenly"));
            Ok(Variation::Random)
        }
        Some("custom") => Err(Diagnostic::error("a custom method chooses its runs in code, which cannot be imported")
            .at(&node.span)
            .hint("change it to grid or random")),
        _ => Err(fields::unknown_choice(node, "a method", ["grid", "random", "bayes"])),
    }
}

/// Turns `run_cap` into `samples`, and reports where the number of runs will differ from W&B's.
fn limit_runs(root: &Node, variation: &Variation, draft: &mut Draft, diagnostics: &mut Diagnostics) {
    let cap =
        optional(root, "run_cap").and_then(|node| Some((diagnostics.keep(fields::positive_integer(node))?, node)));
    let mut counts = draft.common.parameters.iter().map(|parameter| parameter.values.count());
    let combinations = counts.try_fold(1, |product: u128, count| Some(product.saturating_mul(count?)));
    let method = root.get("method").map(|method| &method.span);
    if *variation == Variation::Grid {
        if let Some((cap, node)) = cap
            && let Some(runs) = combinations
            && (cap as u128) < runs
        {
            let warning =
                Diagnostic::warning(format!("nothing caps a grid, so all {} runs are planned", grouped(runs)));
            diagnostics.push(warning.at(&node.key).hint("pick some with `where` or --only"));
        }
        return;
    }
    if let Some(combinations) = combinations
        && diagnostics.errors() == 0
    {
        let notice = Diagnostic::notice(format!(
            "a config that is drawn twice runs once, and there are only {} to draw from",
            grouped(combinations)
        ));
        diagnostics.push(notice.at(method).hint("to repeat a config, sweep a seed"));
    }
    if draft.common.parameters.iter().any(|parameter| parameter.variation == Variation::Random) {
        draft.common.samples = Some(cap.map_or(DEFAULT_SAMPLES, |(cap, _)| cap));
        if root.get("run_cap").is_none() && diagnostics.errors() == 0 {
            let warning =
                Diagnostic::warning(format!("without `run_cap` this never ends; {DEFAULT_SAMPLES} runs are drawn"));
            diagnostics.push(warning.at(method).hint("set `samples` to the number that you want"));
        }
    }
}

fn read_metric(node: &Node, metrics: &mut Settings, diagnostics: &mut Diagnostics) -> Result<(), Diagnostic> {
    for (key, value) in fields::table(node)?.iter().filter(|(key, _)| !["name", "goal"].contains(&key.as_str())) {
        diagnostics.push(left_out(key, value).hint("a metric only ranks the runs, all of which go to their end"));
    }
    let name_node = required(node, "name")?;
    let goal = match optional(node, "goal").map(|goal| (goal, goal.as_str())) {
        None | Some((_, Some("minimize"))) => "min",
        Some((_, Some("maximize"))) => "max",
        Some((goal, _)) => return Err(fields::unknown_choice(goal, "a goal", ["minimize", "maximize"])),
    };
    let name = fields::string(name_node)?;
    if metrics.iter().any(|(known, _)| *known == name) {
        return Err(Diagnostic::error("this metric is given twice").at(&name_node.span).hint("keep one of them"));
    }
    metrics.push((name, table([("goal", goal.into()), ("from", "wandb".into())])));
    Ok(())
}
