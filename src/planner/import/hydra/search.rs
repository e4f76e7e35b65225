//! Reads the settings of the multirun itself, from the program's config and from the overrides.

use super::overrides::Override;
use super::term::Term;
use crate::model::error::{Diagnostic, Diagnostics, Span};
use crate::model::value::Value;
use crate::planner::document::Node;
use crate::planner::import::draft::is_beneath;
use crate::planner::import::fields;

/// These keys are dropped. Only a multirun reads them, except for `hydra.run.dir`, which a multirun ignores but all the
/// imported runs would share.
const MULTIRUN_ONLY: [&str; 6] =
    ["hydra/launcher", "hydra.launcher", "hydra/sweeper", "hydra.sweeper", "hydra.sweep", "hydra.run.dir"];

const LAUNCHER_HINT: &str = "`target`, [resources] and `output` say where runs go and where they write";

/// How the multirun chose its runs.
#[derive(Default)]
pub struct Search {
    /// Whether `hydra.mode` turned the multirun on, and not `-m`. It would then do so again in each run.
    pub is_multirun_by_mode: bool,
    /// The setting which shows that a sweeper plugin drew the runs at random, if there is one.
    pub sampled_at: Option<Span>,
    pub trials: Option<i64>,
}

impl Search {
    /// Records what an override says about the search. Returns true if it configures only the multirun itself, and so
    /// must not be passed to the runs.
    pub fn consume(&mut self, Override { key, span, term, .. }: &Override, diagnostics: &mut Diagnostics) -> bool {
        match (key.as_str(), term) {
            (_, Term::Interval { .. }) => {
                self.sampled_at.get_or_insert(span.clone());
                return false;
            }
            ("hydra.mode", _) => self.is_multirun_by_mode = true,
            ("hydra.sweeper.n_trials", Term::One(Value::Int(trials @ 1..))) => {
                self.trials = Some(*trials);
                self.sampled_at.get_or_insert(span.clone());
            }
            ("hydra/sweeper", _) => self.sampled_at = (*term != Term::One("basic".into())).then(|| span.clone()),
            _ if key.starts_with("hydra.sweeper.params") => diagnostics.push(
                Diagnostic::error("`hydra.sweeper.params` is read only from a config file")
                    .at(span)
                    .hint("write each of them as an override of its own, as in lr=0.1,0.01"),
            ),
            _ if MULTIRUN_ONLY.iter().any(|parent| key == parent || is_beneath(key, parent)) => {
                diagnostics
                    .push(Diagnostic::warning(format!("`{key}` is not carried over")).at(span).hint(LAUNCHER_HINT));
            }
            _ => return false,
        }
        true
    }
}

/// Returns the overrides in `hydra.sweeper.params`, and records the config's other multirun settings in `search`.
pub fn read_config(config: &Node, search: &mut Search, diagnostics: &mut Diagnostics) -> Vec<(String, Span)> {
    let Some(hydra) = config.get("hydra") else {
        let error = Diagnostic::error("this file has no `hydra` key, so it adds nothing to the command line");
        diagnostics.push(error.at(&config.span).hint("import the file alone, or the command line alone"));
        return Vec::new();
    };
    search.is_multirun_by_mode = hydra.get("mode").and_then(Node::as_str) == Some("MULTIRUN");
    let defaults = config.get("defaults").map(Node::one_or_many).unwrap_or_default();
    for (key, node) in defaults.iter().filter_map(Node::entries).flatten() {
        if key.ends_with("hydra/sweeper") && node.as_str() != Some("basic") {
            search.sampled_at = Some(node.span.clone());
        } else if key.ends_with("hydra/launcher") {
            diagnostics.push(fields::left_out("hydra/launcher", node).hint(LAUNCHER_HINT));
        }
    }
    let mut written = Vec::new();
    if let Some(launcher) = hydra.get("launcher") {
        diagnostics.push(fields::left_out("hydra.launcher", launcher).hint(LAUNCHER_HINT));
    }
    for (key, node) in hydra.get("sweeper").and_then(Node::entries).into_iter().flatten() {
        if node.scalar() == Some(&Value::Null) {
            continue;
        }
        match key.as_str() {
            "n_trials" => {
                search.trials = diagnostics.keep(fields::positive_integer(node));
                search.sampled_at.get_or_insert(node.key.clone());
            }
            "params" => {
                for (key, value) in diagnostics.keep(fields::table(node)).into_iter().flatten() {
                    let text = diagnostics.keep(fields::string(value));
                    written.extend(text.map(|text| (format!("{key}={text}"), value.span.clone())));
                }
            }
            "search_space" | "custom_search_space" | "parametrization" => diagnostics.push(
                Diagnostic::error(format!("`{key}` is one plugin's own way to describe a sweep"))
                    .at(&node.key)
                    .hint("write it under `hydra.sweeper.params`, as in `lr: interval(0, 1)`"),
            ),
            _ => diagnostics.push(fields::left_out(&format!("hydra.sweeper.{key}"), node)),
        }
    }
    written
}
