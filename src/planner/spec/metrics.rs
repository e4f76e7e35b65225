//! `[metrics]`: what the runs are measured by.

use std::cmp::Ordering;

use indexmap::IndexMap;
use regex::bytes::Regex;
use sha2::{Digest, Sha256};

use super::read::{At, Reader, Setting, choice, schema, section};
use super::scalars::Whole;
use crate::model::error::{Diagnostic, Diagnostics, did_you_mean};
use crate::model::run::record::Summary;
use crate::model::value::Value;
use crate::planner::document::Node;

section! {
    /// One metric of the program.
    pub struct MetricTable {
        /// Whether lower or higher is better.
        goal: Goal,
        /// Where it is: "output" (default), "tensorboard", "wandb", or a glob of CSV, JSON or JSON-lines files.
        from: At<String>,
        /// Its name there, if that differs.
        name: At<String>,
        /// The name of its step, if the usual ones do not serve. With false, its values are counted from 1.
        step: StepSetting,
        /// Which of a run's values counts. Default: the last.
        reduce: At<Reduce>,
        /// With reduce = "mean", how many of its last values. Default: all.
        last: At<Whole<1, 1_000_000>>,
        /// Another metric. This one counts at the step where that one does.
        at: At<String>,
        /// A regular expression whose first group is the value.
        pattern: At<String>,
    }
}

choice! {
    #[derive(Default)]
    pub enum Goal {
        #[default]
        Min = "min",
        Max = "max",
    }
}

choice! {
    #[derive(Default)]
    pub enum Reduce {
        #[default]
        Last = "last",
        Best = "best",
        Mean = "mean",
    }
}

#[derive(Clone, Debug)]
pub enum StepSetting {
    Named(String),
    /// The values are counted from 1, whatever steps the program gives them.
    Counted,
}

schema!(StepSetting, { "anyOf": [{ "type": "string" }, { "const": false }] });

impl Setting for StepSetting {
    fn read(node: &Node, _: &mut Reader<'_>) -> Result<Self, Diagnostic> {
        match (node.as_str(), node.scalar()) {
            (Some(name), _) if !name.is_empty() && !name.contains(char::is_control) => Ok(Self::Named(name.to_owned())),
            (_, Some(Value::Bool(false))) => Ok(Self::Counted),
            _ => Err(Diagnostic::error("a step's name is one line of text")
                .at(&node.span)
                .hint("give a name such as \"epoch\", or false to count the metric's values")),
        }
    }
}

impl Goal {
    /// Sorts the better value first, and NaN after all others.
    pub fn order(self, one: f64, other: f64) -> Ordering {
        match (one.partial_cmp(&other), self) {
            (Some(order), Self::Min) => order,
            (Some(order), Self::Max) => order.reverse(),
            (None, _) => one.is_nan().cmp(&other.is_nan()),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum MetricSource {
    #[default]
    Output,
    Tensorboard,
    Wandb,
    /// A glob.
    Files(String),
}

impl MetricSource {
    pub fn written(&self) -> &str {
        match self {
            Self::Output => "output",
            Self::Tensorboard => "tensorboard",
            Self::Wandb => "wandb",
            Self::Files(glob) => glob,
        }
    }

    fn read(from: &At<String>) -> Result<Self, Diagnostic> {
        let named = [Self::Output, Self::Tensorboard, Self::Wandb];
        let refuse = |message: &str| Diagnostic::error(message).at(&from.span);
        if let Some(source) = named.iter().find(|source| source.written() == from.value) {
            return Ok(source.clone());
        }
        if !from.contains(['.', '*', '/']) {
            let hint = did_you_mean(from, named.iter().map(Self::written));
            return Err(refuse("this is no source of metrics")
                .hint(hint)
                .hint("or name files, as in \"**/metrics.csv\""));
        }
        let glob = from.trim_start_matches("./");
        if glob.split('/').any(|part| ["", ".", ".."].contains(&part))
            || glob.contains(|c: char| c.is_control() || "[]{}\\".contains(c))
        {
            let hint = "write a path beneath the run's folder or its working folder, with * and ? in names and **/ for any folders";
            return Err(refuse("this glob cannot be used").hint(hint));
        }
        Ok(Self::Files(glob.to_owned()))
    }
}

/// A metric's goal, or a table with it.
#[derive(Clone, Debug, Default, schemars::JsonSchema)]
#[schemars(schema_with = "metric_schema")]
pub struct Metric {
    pub goal: Goal,
    pub from: MetricSource,
    pub name: Option<String>,
    pub step: Option<String>,
    /// Whether the program's steps are ignored, so that a value's step is its number.
    pub counts_values: bool,
    pub reduce: Reduce,
    pub last: Option<usize>,
    pub at: Option<At<String>>,
    pub pattern: Option<Regex>,
    /// Whether [early_stop] judges it. Its steps then serve even if many of its values have the same one.
    pub is_checked_at_steps: bool,
}

impl Metric {
    /// Returns what the program calls it. `key` is its name in the sweep file.
    pub fn own_name<'a>(&'a self, key: &'a str) -> &'a str {
        self.name.as_deref().unwrap_or(key)
    }

    /// Returns whether lines of output give it values by its name.
    pub fn is_printed_by_name(&self) -> bool {
        self.from == MetricSource::Output && self.pattern.is_none()
    }

    /// Returns what the runner's records call it. That changes with where its values come from, so that those of an
    /// earlier setting are never taken for this one's.
    pub fn runner_name(&self, key: &str) -> String {
        if self.is_printed_by_name() && self.own_name(key) == key {
            return key.to_owned();
        }
        let pattern = self.pattern.as_ref().map_or("", Regex::as_str);
        let hash = Sha256::digest([self.from.written(), self.own_name(key), pattern].join("\0"));
        format!("{key}={:08x}", u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]))
    }

    /// Returns whether its last, lowest and highest values are not enough to tell the one that counts.
    pub fn needs_series(&self) -> bool {
        self.reduce == Reduce::Mean || self.at.is_some()
    }

    /// Returns whether values before its last can change the one that counts.
    pub fn needs_earlier_values(&self) -> bool {
        self.reduce == Reduce::Best || self.needs_series()
    }

    /// Returns the value that counts. For one that `needs_series`, the summary is of that value alone.
    pub fn value_of(&self, summary: Summary) -> f64 {
        match (self.reduce, self.goal) {
            (Reduce::Last | Reduce::Mean, _) => summary.last,
            (Reduce::Best, Goal::Min) => summary.min,
            (Reduce::Best, Goal::Max) => summary.max,
        }
    }

    /// Says which of its values counts, unless that is the last.
    pub fn describe(&self) -> Option<String> {
        match (&self.at, self.reduce, self.last) {
            (Some(other), ..) => Some(format!("at the step where {} counts", other.value)),
            (_, Reduce::Last, _) => None,
            (_, Reduce::Best, _) => Some("best".to_owned()),
            (_, Reduce::Mean, None) => Some("mean".to_owned()),
            (_, Reduce::Mean, Some(last)) => Some(format!("mean of the last {last}")),
        }
    }
}

/// Returns the text that a line must hold to give this metric a value, even as nested JSON.
pub fn last_part(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

fn metric_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({ "anyOf": [generator.subschema_for::<Goal>(), generator.subschema_for::<MetricTable>()] })
}

impl Setting for Metric {
    fn read(node: &Node, reader: &mut Reader<'_>) -> Result<Self, Diagnostic> {
        let metric = match node.entries() {
            None => Self { goal: Goal::read(node, reader)?, ..Self::default() },
            Some(_) if node.get("goal").is_none() => {
                MetricTable::read(node, reader)?;
                return Err(Diagnostic::error("this metric has no `goal`")
                    .at(&node.key)
                    .hint("add goal = \"min\" or \"max\"; a name with a dot in it needs quotes"));
            }
            Some(_) => MetricTable::read(node, reader)?.finish()?,
        };
        let name = metric.own_name(node.key.text().trim_matches(['"', '\'']));
        let is_unreadable = name.is_empty() || name.trim() != name || name.contains(['=', ':', '{', '}', '\\']);
        if is_unreadable && metric.is_printed_by_name() && node.get("pattern").is_none() {
            return Err(Diagnostic::error("no line can give a value to this name").at(&node.key).hint(
                "a name has none of = : { } \\ and no space at its ends; for such output, give the metric a `pattern`",
            ));
        }
        Ok(metric)
    }
}

impl MetricTable {
    fn finish(self) -> Result<Metric, Diagnostic> {
        let from = self.from.as_ref().map(MetricSource::read).transpose()?.unwrap_or_default();
        let reduce = self.reduce.as_deref().copied().unwrap_or_default();
        let clashes = [
            (
                self.pattern.as_ref().filter(|_| from != MetricSource::Output).map(|own| &own.key),
                "a `pattern` is only for what the program prints",
            ),
            (
                self.name.as_ref().filter(|_| self.pattern.is_some()).map(|own| &own.key),
                "a `pattern` takes the place of a `name`",
            ),
            (
                self.last.as_ref().filter(|_| reduce != Reduce::Mean).map(|own| &own.key),
                "`last` is only for reduce = \"mean\"",
            ),
            (
                self.reduce.as_ref().filter(|_| self.at.is_some()).map(|own| &own.key),
                "with `at`, the other metric's `reduce` chooses the value",
            ),
        ];
        if let Some((span, message)) = clashes.into_iter().find(|(span, _)| span.is_some()) {
            return Err(Diagnostic::error(message).at(span).hint("take this key out"));
        }
        let (step, counts_values) = match self.step {
            Some(StepSetting::Named(name)) => (Some(name), false),
            Some(StepSetting::Counted) => (None, true),
            None => (None, false),
        };
        Ok(Metric {
            // A goal that is there but wrong has been reported.
            goal: self.goal.unwrap_or_default(),
            from,
            name: self.name.map(|name| name.value),
            step,
            counts_values,
            reduce,
            last: self.last.map(|last| last.0 as usize),
            at: self.at,
            pattern: self.pattern.as_ref().map(compile).transpose()?,
            is_checked_at_steps: false,
        })
    }
}

/// Checks that each `at` names a metric that counts at one step.
pub(super) fn check(metrics: &IndexMap<String, Metric>, diagnostics: &mut Diagnostics) {
    for at in metrics.values().filter_map(|metric| metric.at.as_ref()) {
        let refuse = |message: String| Diagnostic::error(message).at(&at.span);
        match metrics.get(&at.value) {
            None => diagnostics.push(
                refuse(format!("there is no metric `{}`", at.value))
                    .hint(did_you_mean(at, metrics.keys().map(String::as_str))),
            ),
            Some(other) if other.needs_series() => diagnostics.push(
                refuse(format!("`{}` counts at no step of its own", at.value))
                    .hint("name a metric with reduce = \"best\" or \"last\""),
            ),
            Some(_) => {}
        }
    }
}

fn compile(pattern: &At<String>) -> Result<Regex, Diagnostic> {
    let problem = match Regex::new(pattern) {
        Ok(regex) if regex.captures_len() > 1 => return Ok(regex),
        Ok(_) => "it has no group".to_owned(),
        Err(error) => error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned(),
    };
    Err(Diagnostic::error(format!("this pattern cannot be used: {problem}"))
        .at(&pattern.span)
        .hint(r"put the value in parentheses, as in 'accuracy is (\S+)'"))
}
