//! What the sweepers' settings have in common, and how that is written in a sweep file.

use itertools::Itertools;

use super::constraint;
use crate::model::error::{Diagnostic, Diagnostics, Span, count, grouped};
use crate::model::value::{Table, Value};
use crate::planner::document::Node;
use crate::planner::import::draft::{Draft, Settings};
use crate::planner::import::fields;
use crate::planner::import::hydra::dimension::{Dimension, as_passed};
use crate::planner::import::search::{Method, write_sampler, write_seed};
use crate::planner::import::spell;

/// What the value that the program returns is called, if the config has no name for it.
const UNNAMED_METRIC: &str = "objective";

pub struct Search {
    /// What shows that a plugin chose the runs, if one did.
    pub span: Option<Span>,
    pub method: Method,
    pub trials: Option<i64>,
    /// How many trials may run at once.
    pub workers: Option<i64>,
    pub seed: Option<Node>,
    pub name: Option<Node>,
    /// `min` or `max`, for each value that the program returns.
    pub goals: Vec<&'static str>,
    /// What the sweeper calls those values.
    pub objective_name: Option<Node>,
    /// What the program's config calls them, which wins.
    pub optimized_metric: Option<Node>,
    /// Linear constraints on the parameters, as Ax writes them.
    pub constraints: Vec<Node>,
    /// A table with the values of the first trial.
    pub first_trial: Option<Node>,
}

impl Search {
    pub fn new(span: Option<Span>) -> Self {
        Self {
            span,
            method: Method::Grid,
            trials: None,
            workers: None,
            seed: None,
            name: None,
            goals: Vec::new(),
            objective_name: None,
            optimized_metric: None,
            constraints: Vec::new(),
            first_trial: None,
        }
    }

    /// Sets the number of trials: the one that was `written`, or else the plugin's default for `key`.
    pub fn set_trials(&mut self, written: Option<i64>, key: &str, default: i64, diagnostics: &mut Diagnostics) {
        if written.is_none() && self.method != Method::Grid && diagnostics.errors() == 0 {
            let notice = Diagnostic::notice(format!("`{key}` is not set, so `samples` is its default, {default}"));
            diagnostics.push(notice.at(&self.span));
        }
        self.trials = written.or(Some(default));
    }

    /// Adds the search to a draft, whose parameters were made from `dimensions`, in the same order.
    pub fn write(&self, dimensions: &[Dimension], draft: &mut Draft, diagnostics: &mut Diagnostics) {
        if let Some(node) = &self.name
            && let Some(name) = diagnostics.keep(fields::string(node))
        {
            draft.set_name(&name, &node.span, diagnostics);
        }
        write_sampler(self.method, self.trials, ("n_trials", self.span.as_ref()), draft, diagnostics);
        if let Some(seed) = self.seed.as_ref().filter(|_| draft.has_draws()) {
            write_seed(seed, draft, diagnostics);
        }
        draft.settings.extend(self.workers.map(|workers| ("max_parallel".to_owned(), Value::Int(workers))));
        self.compare_counts(draft, diagnostics);
        self.write_conditions(dimensions, draft, diagnostics);
        self.write_first_trial(dimensions, draft, diagnostics);
        let metrics = self.metrics(diagnostics);
        draft.tables.push(("metrics", diagnostics.keep(metrics).unwrap_or_default()));
    }

    fn compare_counts(&self, draft: &Draft, diagnostics: &mut Diagnostics) {
        let (Some(trials), Some(configs)) = (self.trials, draft.combinations()) else { return };
        if self.method == Method::Grid && (trials as u128) < configs {
            let message = format!("nothing caps a grid, so all {} runs are planned, not {trials}", grouped(configs));
            diagnostics.push(Diagnostic::warning(message).at(&self.span).hint("pick some with `where` or --only"));
        } else if self.method != Method::Grid && (trials as u128) > configs && diagnostics.errors() == 0 {
            let message = format!("equal configs run once, and there are only {} to draw from", grouped(configs));
            diagnostics.push(Diagnostic::notice(message).at(&self.span).hint("to repeat a config, sweep a seed"));
        }
    }

    fn write_conditions(&self, dimensions: &[Dimension], draft: &mut Draft, diagnostics: &mut Diagnostics) {
        let references = draft.common.parameters.iter().map(|parameter| spell::reference(&parameter.key));
        let names = dimensions.iter().map(Dimension::name).zip(references).collect_vec();
        let mut conditions = Vec::new();
        for (dimension, (_, reference)) in dimensions.iter().zip(&names) {
            conditions.extend(dimension.bound.as_ref().map(|bound| format!("{reference} {bound}")));
        }
        conditions.extend(self.constraints.iter().filter_map(|node| diagnostics.keep(constraint::read(node, &names))));
        if !conditions.is_empty() {
            draft.settings.push(("where".to_owned(), conditions.join(" and ").into()));
        }
    }

    /// Puts the first trial's values in `[base]`, from which only a Bayesian search starts.
    fn write_first_trial(&self, dimensions: &[Dimension], draft: &mut Draft, diagnostics: &mut Diagnostics) {
        let mut starts = dimensions.iter().map(|dimension| dimension.start.as_ref()).collect_vec();
        let entries = self.first_trial.as_ref().and_then(|table| diagnostics.keep(fields::table(table)));
        for (name, node) in entries.into_iter().flatten() {
            match dimensions.iter().position(|dimension| dimension.name() == *name) {
                Some(index) => starts[index] = Some(node),
                None => diagnostics.push(fields::left_out(name, node).hint("the search has no such parameter")),
            }
        }
        for (index, start) in starts.into_iter().enumerate() {
            let (Some(start), parameter) = (start, &draft.common.parameters[index]) else { continue };
            let value = as_passed(start);
            if dimensions[index].is_fixed && parameter.values.listed() == [value.clone()] {
                continue;
            }
            if self.method == Method::Bayes && !dimensions[index].is_fixed && value != Value::Null {
                draft.starts.push((parameter.key.clone(), value));
            } else {
                let warning = Diagnostic::warning("this first value is not carried over").at(&start.span);
                diagnostics
                    .push(warning.hint("only sampler = \"bayes\" starts from given values, of the keys that it draws"));
            }
        }
    }

    fn metrics(&self, diagnostics: &mut Diagnostics) -> Result<Settings, Diagnostic> {
        if self.goals.is_empty() {
            return Ok(Settings::new());
        }
        let names = self.read_metric_names()?;
        let (first, span) = (&names[0], self.metric_names().map(|node| &node.span).or(self.span.as_ref()));
        let message =
            format!("the sweeper took the value that the program returns; here `{first}` is read from its output");
        let other_source = match self.optimized_metric {
            Some(_) => format!("a line with `<{first}=VALUE>`, as lightning-hydra-template logs, serves too"),
            None => "or give the metric a `name` or a `from`, if the program already prints or logs it".to_owned(),
        };
        let warning = Diagnostic::warning(message).at(span);
        diagnostics.push(warning.hint(format!("have it print `{first}=VALUE`")).hint(other_source));
        if names.len() > 1 {
            let warning =
                Diagnostic::warning(format!("of {} objectives, only `{first}` steers and ranks", names.len()));
            diagnostics.push(warning.at(span).hint("put the one that matters most first in [metrics]"));
        }
        Ok(names.iter().zip(&self.goals).map(|(name, goal)| (name.clone(), self.metric(name, goal))).collect())
    }

    /// Returns one entry of `[metrics]`. The template that made `optimized_metric` common logs `<name=value>`, which
    /// only a pattern reads.
    fn metric(&self, name: &str, goal: &str) -> Value {
        if self.optimized_metric.is_none() {
            return goal.into();
        }
        let pattern = format!("(?:^|[ <]){}=([^ >]+)", regex::escape(name));
        [("goal", Value::from(goal)), ("pattern", pattern.into())].into_iter().collect::<Table>().into()
    }

    fn metric_names(&self) -> Option<&Node> {
        self.optimized_metric.as_ref().or(self.objective_name.as_ref())
    }

    /// Returns one name for each goal.
    fn read_metric_names(&self) -> Result<Vec<String>, Diagnostic> {
        let Some(node) = self.metric_names() else {
            let numbered = (1..=self.goals.len()).map(|number| format!("{UNNAMED_METRIC}_{number}"));
            return Ok(if self.goals.len() == 1 { vec![UNNAMED_METRIC.to_owned()] } else { numbered.collect() });
        };
        let names: Vec<String> = node.one_or_many().iter().map(fields::string).try_collect()?;
        if names.iter().any(|name| name.contains("${") || name == "???") {
            let error = Diagnostic::error("the metric's name is not in the files that were read").at(&node.span);
            return Err(error.hint("give it on the command line, as in optimized_metric=val/loss"));
        }
        if names.len() != self.goals.len() || !names.iter().all_unique() {
            let error = Diagnostic::error(format!("the sweeper needs {}", count(self.goals.len(), "metric")));
            return Err(error.at(&node.span).hint("name one for each direction"));
        }
        Ok(names)
    }
}
