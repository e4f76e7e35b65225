//! Keeps the entries that `--where` and `--best-per` ask for.

use std::collections::HashSet;
use std::sync::Arc;

use itertools::Itertools;

use super::ranking::{Entry, Ranking};
use crate::model::error::Diagnostic;
use crate::model::value::text::cell;
use crate::model::value::{KeyPath, Table, Value};
use crate::planner::expr::{Expr, Scope};

impl Ranking<'_> {
    /// A group is judged by its means, since leaving out some of its runs would flatter it. Where a metric has no number,
    /// the condition must hold whatever that might have been.
    pub fn keep_where(&mut self, condition: &Expr) -> Result<(), Diagnostic> {
        let is_unknown = |name: &&KeyPath| !self.entries.iter().any(|entry| self.scope(entry, 0.0).has(name));
        let unknown = condition.required_names().iter().find(is_unknown).zip(self.entries.first());
        if let Some(error) = unknown.and_then(|(name, entry)| condition.not_defined(name, &self.scope(entry, 0.0))) {
            return Err(error);
        }
        let mut kept = Vec::new();
        for entry in std::mem::take(&mut self.entries) {
            let lacks_a_number = (0..self.results.metrics.len()).any(|metric| entry.number(metric).is_none());
            let holds = |missing: f64| condition.holds(&self.scope(&entry, missing));
            if holds(f64::INFINITY)? && (!lacks_a_number || holds(f64::NEG_INFINITY)?) {
                kept.push(entry);
            }
        }
        if kept.is_empty() {
            return Err(Diagnostic::error("`--where` drops every run").at(condition.span()).hint("loosen it"));
        }
        (self.shown, self.entries) = (kept.len(), kept);
        Ok(())
    }

    fn scope(&self, entry: &Entry<'_>, missing: f64) -> Scope {
        let config = match entry {
            Entry::Run(row) => row.config.clone(),
            Entry::Group(group) => Arc::new(group.config.clone()),
        };
        let (rows, mut metrics, mut given) = (entry.rows(), Table::default(), Table::default());
        for (position, (name, _)) in self.results.metrics.iter().enumerate() {
            let (path, value) = (KeyPath::parse(name), Value::Float(entry.number(position).unwrap_or(missing)));
            metrics.insert(name, value.clone());
            if path.segments().first().is_some_and(|first| config.get(first).is_none()) {
                _ = given.set(&path, value);
            }
        }
        // A group has succeeded only if all its runs have.
        let state =
            rows.iter().min_by_key(|row| (row.has_succeeded(), row.state)).map_or("new", |row| row.state_word());
        let own = [
            ("metrics", metrics.into()),
            ("state", state.into()),
            ("stale", Value::Bool(rows.iter().any(|row| row.stale))),
            ("former_parent", Value::Bool(rows.iter().any(|row| row.has_former_parent))),
        ];
        own.into_iter()
            .filter(|(name, _)| config.get(name).is_none())
            .for_each(|(name, value)| given.insert(name, value));
        Scope { config: Some(config), given: Arc::new(given) }
    }

    /// Keeps the best entry for each combination of these keys' values. The entries must still be best first.
    pub fn keep_best_per(&mut self, keys: &[KeyPath]) {
        let mut seen = HashSet::new();
        self.entries.retain(|entry| seen.insert(keys.iter().map(|key| cell(entry.config().at(key))).collect_vec()));
        self.shown = self.entries.len();
    }

    /// Returns whether any two entries have the same values for these keys.
    pub fn has_several_per(&self, keys: &[KeyPath]) -> bool {
        !self.shown().iter().map(|entry| keys.iter().map(|key| cell(entry.config().at(key))).collect_vec()).all_unique()
    }
}
