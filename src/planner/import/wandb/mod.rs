//! A W&B sweep file in; a draft out.

mod command;
mod parameter;

use crate::model::error::{Diagnostic, Diagnostics, did_you_mean, grouped};
use crate::planner::document::Node;
use crate::planner::import::draft::{DEFAULT_SAMPLES, Draft, Place, Settings};
use crate::planner::import::fields::{self, left_out, optional, required};

const NOT_IN_A_PROJECT: [char; 6] = ['/', '\\', '#', '?', '%', ':'];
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
    let place = method(root, diagnostics);
    let place = diagnostics.keep(place).unwrap_or(Place::Random);
    if let Some(parameters) = diagnostics.keep(required(root, "parameters")) {
        draft.common.parameters = parameter::read_all(parameters, "", &place, diagnostics);
    }
    limit_runs(root, &place, &mut draft, diagnostics);
    command::read(root, &mut draft, diagnostics);
    let (mut wandb, mut metrics) = (Settings::new(), Settings::new());
    for (key, node) in root.entries().into_iter().flatten().filter(|(key, _)| optional(root, key).is_some()) {
        match key.as_str() {
            "description" => draft.comment = diagnostics.keep(fields::word(node)),
            "name" => {
                if let Some(name) = diagnostics.keep(fields::word(node)) {
                    draft.set_name(&name, &node.span, diagnostics);
                }
            }
            "image_uri" => {
                let image = diagnostics.keep(fields::word(node));
                draft.settings.extend(image.map(|image| ("image".to_owned(), image.into())));
            }
            "project" if node.as_str().is_some_and(|name| name.contains(NOT_IN_A_PROJECT)) => {
                let error = Diagnostic::error("W&B refuses this project name").at(&node.span);
                diagnostics.push(error.hint(r"use none of / \ # ? % :; a team goes in `entity`"));
            }
            "entity" | "project" => {
                wandb.extend(diagnostics.keep(fields::word(node)).map(|word| (key.clone(), word.into())));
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

/// Where the method's swept keys go.
fn method(root: &Node, diagnostics: &mut Diagnostics) -> Result<Place, Diagnostic> {
    let node = required(root, "method")?;
    match node.as_str() {
        Some("grid") => Ok(Place::Grid),
        Some("random") => Ok(Place::Random),
        Some("bayes") => {
            let warning = Diagnostic::warning("Bayesian search becomes random search: no run learns from another");
            diagnostics.push(warning.at(&node.span).hint("sampler = \"sobol\" covers the space more evenly"));
            Ok(Place::Random)
        }
        Some("custom") => Err(Diagnostic::error("a custom method chooses its runs in code, which cannot be imported")
            .at(&node.span)
            .hint("change it to grid or random")),
        _ => Err(fields::unknown_word(node, "a method", ["grid", "random", "bayes"])),
    }
}

fn limit_runs(root: &Node, place: &Place, draft: &mut Draft, diagnostics: &mut Diagnostics) {
    let cap =
        optional(root, "run_cap").and_then(|node| Some((diagnostics.keep(fields::positive_integer(node))?, node)));
    let mut counts = draft.common.parameters.iter().map(|parameter| parameter.values.count());
    let combinations = counts.try_fold(1, |product: u128, count| Some(product.saturating_mul(count?)));
    let method = root.get("method").map(|method| &method.span);
    if *place == Place::Grid {
        if let Some(((_, node), runs)) = cap.zip(combinations).filter(|((cap, _), runs)| (*cap as u128) < *runs) {
            let warning =
                Diagnostic::warning(format!("nothing caps a grid, so all {} runs are planned", grouped(runs)));
            diagnostics.push(warning.at(&node.key).hint("pick some with `where` or --only"));
        }
        return;
    }
    if let Some(combinations) = combinations.filter(|_| diagnostics.errors() == 0) {
        let notice = Diagnostic::notice(format!(
            "a config that is drawn twice runs once, and there are only {} to draw from",
            grouped(combinations)
        ));
        diagnostics.push(notice.at(method).hint("to repeat a config, sweep a seed"));
    }
    if draft.common.parameters.iter().any(|parameter| parameter.place == Place::Random) {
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
    let name = required(node, "name")?;
    let goal = match optional(node, "goal").map(|goal| (goal, goal.as_str())) {
        None | Some((_, Some("minimize"))) => "min",
        Some((_, Some("maximize"))) => "max",
        Some((goal, _)) => return Err(fields::unknown_word(goal, "a goal", ["minimize", "maximize"])),
    };
    let word = fields::word(name)?;
    if metrics.iter().any(|(known, _)| *known == word) {
        return Err(Diagnostic::error("this metric is given twice").at(&name.span).hint("keep one of them"));
    }
    metrics.push((word, goal.into()));
    let notice =
        Diagnostic::notice("only a metric that the program prints can rank runs; logging it to W&B is not enough");
    diagnostics.push(notice.at(&name.span));
    Ok(())
}
