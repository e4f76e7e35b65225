//! Reads a W&B sweep file into a draft.

mod command;
mod hyperband;
mod parameter;
mod passing;

use crate::model::error::{Diagnostic, Diagnostics, did_you_mean, grouped};
use crate::model::value::{Table, Value};
use crate::planner::document::Node;
use crate::planner::import::draft::{Draft, Settings};
use crate::planner::import::fields::{self, left_out, optional, required};
use crate::planner::import::search::{Method, write_sampler};

const INVALID_IN_PROJECT_NAME: [char; 6] = ['/', '\\', '#', '?', '%', ':'];
const KEYS: [&str; 15] = [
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
    "early_terminate",
    "apiVersion",
    "kind",
];

pub fn read(root: &Node, diagnostics: &mut Diagnostics) -> Draft {
    let mut draft = Draft::default();
    let metrics = read_metrics(root, diagnostics);
    let method = read_method(root, &metrics, diagnostics);
    let method = diagnostics.keep(method).unwrap_or(Method::Random);
    if let Some(parameters) = diagnostics.keep(required(root, "parameters")) {
        draft.common.parameters = parameter::read_all(parameters, "", &method.variation(), diagnostics);
        if parameters.entries().is_some() && draft.common.parameters.is_empty() && diagnostics.errors() == 0 {
            let error =
                Diagnostic::error("there are no parameters, so this would be one run of the program's defaults");
            diagnostics.push(error.at(&parameters.key).hint("add those to sweep beneath it"));
        }
    }
    limit_runs(root, method, &mut draft, diagnostics);
    command::read(root, &mut draft, diagnostics);
    let mut wandb = vec![("config".to_owned(), Value::Bool(true))];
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
            "controller" | "scheduler" | "job" => {
                diagnostics.push(left_out(key, node).hint("`sampler` chooses the runs, and each runs `command`"));
            }
            key if KEYS.contains(&key) => {}
            key => diagnostics.push(left_out(key, node).hint(did_you_mean(key, KEYS))),
        }
    }
    let early_stop = optional(root, "early_terminate").and_then(|node| {
        let read = hyperband::read(node, metrics.first().map(|metric| metric.name.as_str()), &draft, diagnostics);
        diagnostics.keep(read)?
    });
    let metrics = metric_settings(&metrics, early_stop.is_some());
    draft.tables = vec![("early_stop", early_stop.unwrap_or_default()), ("metrics", metrics), ("wandb", wandb)];
    draft
}

fn read_method(root: &Node, metrics: &[Metric], diagnostics: &mut Diagnostics) -> Result<Method, Diagnostic> {
    let node = required(root, "method")?;
    match (node.as_str(), metrics.first()) {
        (Some("grid"), _) => Ok(Method::Grid),
        (Some("random"), _) => Ok(Method::Random),
        (Some("bayes"), Some(Metric { name, .. })) => {
            let notice =
                Diagnostic::notice(format!("the search learns from each run's last `{name}`, and W&B's from its best"));
            diagnostics
                .push(notice.at(&node.span).hint("to search and rank by the best, give the metric reduce = \"best\""));
            Ok(Method::Bayes)
        }
        (Some("bayes"), None) => {
            if diagnostics.errors() == 0 {
                let warning = Diagnostic::warning("with no `metric` to learn from, the runs are drawn at random");
                diagnostics.push(warning.at(&node.span).hint("add one, and import again"));
            }
            Ok(Method::Random)
        }
        (Some("custom"), _) => {
            Err(Diagnostic::error("a custom method chooses its runs in code, which cannot be imported")
                .at(&node.span)
                .hint("change it to grid, random or bayes"))
        }
        _ => Err(fields::unknown_choice(node, "a method", ["grid", "random", "bayes"])),
    }
}

/// Turns `run_cap` into `samples`, and reports where the number of runs will differ from W&B's.
fn limit_runs(root: &Node, method: Method, draft: &mut Draft, diagnostics: &mut Diagnostics) {
    let cap =
        optional(root, "run_cap").and_then(|node| Some((diagnostics.keep(fields::positive_integer(node))?, node)));
    let combinations = draft.combinations();
    let span = root.get("method").map(|method| &method.span);
    if method == Method::Grid {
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
        diagnostics.push(notice.at(span).hint("to repeat a config, sweep a seed"));
    }
    write_sampler(method, cap.map(|(cap, _)| cap), ("run_cap", span), draft, diagnostics);
}

struct Metric {
    name: String,
    goal: &'static str,
}

fn read_metrics(root: &Node, diagnostics: &mut Diagnostics) -> Vec<Metric> {
    let mut metrics = Vec::new();
    for node in ["metric", "metrics"].into_iter().filter_map(|key| optional(root, key)).flat_map(Node::one_or_many) {
        let read = read_metric(node, &metrics, diagnostics);
        metrics.extend(diagnostics.keep(read));
    }
    metrics
}

fn read_metric(node: &Node, earlier: &[Metric], diagnostics: &mut Diagnostics) -> Result<Metric, Diagnostic> {
    for (key, value) in fields::table(node)? {
        let hint = match key.as_str() {
            "name" | "goal" => continue,
            "target" => "the sweep goes on after a run has reached it; `sweep cancel` ends it".to_owned(),
            "impute" | "impute_while_running" => "a search has its own rules for failed and unfinished runs".to_owned(),
            _ => did_you_mean(key, ["name", "goal"]),
        };
        diagnostics.push(left_out(key, value).hint(hint));
    }
    let name_node = required(node, "name")?;
    let goal = optional(node, "goal").map_or(Ok("min"), fields::goal)?;
    let name = fields::string(name_node)?;
    if earlier.iter().any(|known| known.name == name) {
        return Err(Diagnostic::error("this metric is given twice").at(&name_node.span).hint("keep one of them"));
    }
    Ok(Metric { name, goal })
}

/// Returns the keys of `[metrics]`. If runs are pruned, the first metric's steps are W&B's iterations.
fn metric_settings(metrics: &[Metric], is_pruned: bool) -> Settings {
    let mut settings = Settings::new();
    for Metric { name, goal } in metrics {
        let mut keys = vec![("goal", Value::from(*goal)), ("from", "wandb".into())];
        if is_pruned && settings.is_empty() {
            keys.push(("step", Value::Bool(false)));
        }
        settings.push((name.clone(), keys.into_iter().collect::<Table>().into()));
    }
    settings
}
