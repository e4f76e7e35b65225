//! Gathers the settings of the multirun itself, from the program's config and from the command line.

use indexmap::IndexMap;

use super::compose::Config;
use super::overrides::Override;
use super::submitit;
use super::term::Term;
use super::tree::{self, SweeperSettings};
use crate::model::error::{Diagnostic, Diagnostics};
use crate::planner::document::{Content, Node};
use crate::planner::import::draft::is_beneath;
use crate::planner::import::fields;

/// These keys are dropped. Only a multirun reads them, except for `hydra.run.dir`, which a multirun ignores but all the
/// imported runs would share.
const MULTIRUN_ONLY: [&str; 4] = ["hydra/launcher", "hydra.launcher", "hydra.sweep", "hydra.run.dir"];

const LAUNCHER_HINT: &str = "`target`, [resources] and `output` say where runs go and where they write";

pub struct Multirun {
    /// Whether `hydra.mode` turned the multirun on, and not `-m`. It would then do so again in each run.
    pub is_on_by_mode: bool,
    pub sweeper: SweeperSettings,
    /// The options of the groups `hydra/sweeper` and `hydra/sweeper/sampler`.
    pub plugin: Option<Node>,
    pub sampler: Option<Node>,
    /// `optimized_metric`, with which many projects name the value that their function returns to the sweeper.
    pub optimized_metric: Option<Node>,
    /// `hydra.launcher`, if that submits to Slurm.
    pub submitit: Option<Node>,
    /// The overrides that are meant for the runs.
    pub overrides: Vec<Override>,
}

pub fn read(config: &Config, written: Vec<Override>, diagnostics: &mut Diagnostics) -> Multirun {
    let in_config = |path: &str| path.split(['.', '/']).try_fold(&config.root, fields::optional);
    let sweeper = in_config("hydra.sweeper").filter(|node| diagnostics.keep(fields::table(node)).is_some());
    let mut multirun = Multirun {
        is_on_by_mode: matches!(in_config("hydra.mode").and_then(Node::as_str), Some("MULTIRUN" | "RunMode.MULTIRUN")),
        sweeper: SweeperSettings(sweeper.cloned().unwrap_or_else(|| Node::empty_table(config.root.span.clone()))),
        plugin: config.without_file.get("hydra/sweeper").cloned(),
        sampler: config.without_file.get("hydra/sweeper/sampler").cloned(),
        optimized_metric: in_config("optimized_metric").cloned(),
        submitit: None,
        overrides: Vec::new(),
    };
    if submitit::is_chosen(config.without_file.get("hydra/launcher"), in_config("hydra.launcher")) {
        let empty = || Node::empty_table(config.root.span.clone());
        multirun.submitit = Some(in_config("hydra.launcher").cloned().unwrap_or_else(empty));
    }
    let launcher =
        config.without_file.get("hydra/launcher").filter(|_| written.iter().all(|item| item.key != "hydra/launcher"));
    for (key, node) in [("hydra/launcher", launcher), ("hydra.launcher", in_config("hydra.launcher"))] {
        if let (Some(node), None) = (node, &multirun.submitit) {
            diagnostics.push(fields::left_out(key, node).hint(LAUNCHER_HINT));
        }
    }
    for item in written {
        let is_within = |parent: &str| item.key == parent || is_beneath(&item.key, parent);
        let is_sweeper = is_within("hydra.sweeper") || item.key.starts_with("hydra/sweeper");
        if is_sweeper && !matches!(item.term, Term::One(_)) {
            let error = Diagnostic::error("a setting of the sweeper cannot be swept").at(&item.span);
            diagnostics.push(error.hint("give one value; a parameter is an override of its own, as in lr=0.1,0.01"));
            continue;
        }
        if is_within("hydra.sweeper") {
            apply(&item, "hydra.sweeper", &mut multirun.sweeper.0);
        } else if let (Some(settings), Term::One(_)) = (&mut multirun.submitit, &item.term)
            && (is_within("hydra.launcher") || item.key == "hydra/launcher")
        {
            apply(&item, "hydra.launcher", settings);
        } else if item.key == "hydra.mode" {
            multirun.is_on_by_mode = true;
        } else if MULTIRUN_ONLY.into_iter().any(is_within) {
            let warning = Diagnostic::warning(format!("`{}` is not carried over", item.key));
            diagnostics.push(warning.at(&item.span).hint(LAUNCHER_HINT));
        } else if !is_sweeper {
            multirun.overrides.push(item);
            continue;
        }
        // Even a single run fails if its config sets keys of a plugin that is not chosen.
        if item.key.starts_with("hydra/") && (in_config(&item.key).is_some() || (is_sweeper && sweeper.is_some())) {
            multirun.overrides.push(item);
        }
    }
    multirun.resolve_references(&config.root);
    multirun
}

/// Applies an override of `parent`, or of a key beneath it, to that table. Any other changes nothing.
fn apply(item: &Override, parent: &str, settings: &mut Node) {
    let (Term::One(value), Some(path)) = (&item.term, item.key.strip_prefix(parent)) else { return };
    let path = path.trim_start_matches('.');
    if item.prefix == "~" {
        tree::remove(settings, path);
        return;
    }
    let node = tree::node_of(value, &item.span);
    // A parameter's name is one key, even with dots in it.
    if let Some(name) = path.strip_prefix("params.").filter(|_| !matches!(node.content, Content::Table(_)))
        && tree::descend(settings, path).1.ends_with(name)
    {
        return tree::merge(settings, node.nested_under(name).nested_under("params"));
    }
    let (table, rest) = tree::descend(settings, path);
    let has_key = table.get(rest).is_some();
    tree::merge(table, if has_key { node.nested_under(rest) } else { tree::nested(rest, node) });
}

impl Multirun {
    fn resolve_references(&mut self, root: &Node) {
        let mut fixed = IndexMap::new();
        for item in self.overrides.iter().filter(|item| item.prefix != "~") {
            let Term::One(value) = &item.term else { continue };
            fixed.insert(item.key.as_str(), value);
            if item.key == "optimized_metric" {
                self.optimized_metric = Some(tree::node_of(value, &item.span));
            }
        }
        for node in self.optimized_metric.iter_mut().chain([&mut self.sweeper.0]).chain(&mut self.submitit) {
            tree::resolve(node, root, &fixed);
        }
    }
}
