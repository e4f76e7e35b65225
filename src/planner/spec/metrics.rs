//! `[metrics]`: what the runs are measured by.

use std::cmp::Ordering;

use regex::bytes::Regex;
use sha2::{Digest, Sha256};

use super::read::{At, Reader, Setting, choice, section};
use crate::model::error::Diagnostic;
use crate::model::run::record::Summary;
use crate::planner::document::Node;

section! {
    /// One metric that the program prints.
    pub struct MetricTable {
        /// Whether lower or higher is better.
        goal: Goal,
        /// Which of a run's values counts. Default: the last.
        reduce: Reduce,
        /// A regular expression whose first group is the value.
        pattern: At<String>,
    }
}

choice! {
    pub enum Goal {
        Min = "min",
        Max = "max",
    }
}

choice! {
    pub enum Reduce {
        Last = "last",
        Best = "best",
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

/// A metric's goal, or a table with it.
#[derive(Clone, Debug, schemars::JsonSchema)]
#[schemars(schema_with = "metric_schema")]
pub struct Metric {
    pub goal: Goal,
    pub reduce: Reduce,
    pub pattern: Option<Regex>,
}

impl Metric {
    /// Returns what the runner's records call it. The name changes with the pattern, so that a value which an earlier
    /// pattern caught is never taken for this one's.
    pub fn runner_name(&self, name: &str) -> String {
        let Some(pattern) = &self.pattern else { return name.to_owned() };
        let hash = Sha256::digest(pattern.as_str());
        format!("{name}={:08x}", u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]))
    }

    /// Returns the value that counts.
    pub fn value_of(&self, summary: Summary) -> f64 {
        match (self.reduce, self.goal) {
            (Reduce::Last, _) => summary.last,
            (Reduce::Best, Goal::Min) => summary.min,
            (Reduce::Best, Goal::Max) => summary.max,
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
        let name = node.key.text().trim_matches(['"', '\'']);
        let is_unreadable = name.is_empty() || name.trim() != name || name.contains(['=', ':', '{', '}', '\\']);
        if is_unreadable && node.get("pattern").is_none() {
            return Err(Diagnostic::error("no line can give a value to this name").at(&node.key).hint(
                "a name has none of = : { } \\ and no space at its ends; for such output, give the metric a `pattern`",
            ));
        }
        if node.entries().is_none() {
            return Goal::read(node, reader).map(|goal| Self { goal, reduce: Reduce::Last, pattern: None });
        }
        let table = MetricTable::read(node, reader)?;
        if node.get("goal").is_none() {
            return Err(Diagnostic::error("this metric has no `goal`")
                .at(&node.key)
                .hint("add goal = \"min\" or \"max\"; a name with a dot in it needs quotes"));
        }
        Ok(Self {
            // A goal that is there but wrong has been reported.
            goal: table.goal.unwrap_or(Goal::Min),
            reduce: table.reduce.unwrap_or(Reduce::Last),
            pattern: table.pattern.as_ref().map(compile).transpose()?,
        })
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
