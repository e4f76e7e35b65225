//! The runs, or groups of runs, in the order in which every output format lists them.

use std::cmp::Ordering;

use crate::analysis::results::{Group, Means, Results, Row};
use crate::model::value::text::plain;
use crate::model::value::{KeyPath, Table, Value};

/// How many pruned entries a table for the terminal keeps.
const PRUNED_SHOWN: usize = 5;

/// One line of the table.
pub(super) enum Entry<'a> {
    Run(&'a Row),
    Group(&'a Group<'a>),
}

impl<'a> Entry<'a> {
    pub(super) fn config(&self) -> &'a Table {
        match self {
            Self::Run(row) => &row.config,
            Self::Group(group) => &group.config,
        }
    }

    pub(super) fn rows(&self) -> &[&'a Row] {
        match self {
            Self::Run(row) => std::slice::from_ref(row),
            Self::Group(group) => &group.rows,
        }
    }

    pub(super) fn is_pruned(&self) -> bool {
        self.rows().iter().any(|row| row.is_pruned())
    }

    pub(super) fn number(&self, metric: usize) -> Option<f64> {
        match self {
            Self::Run(row) => row.values[metric].filter(|value| !value.is_nan()),
            Self::Group(group) => group.number(metric),
        }
    }

    /// Returns the value that the entry is ranked by, or `None` if it cannot be the best.
    pub(super) fn score(&self, metric: usize) -> Option<f64> {
        match self {
            Self::Run(row) => row.score(metric),
            Self::Group(group) => group.number(metric),
        }
    }
}

pub struct Ranking<'a> {
    pub(super) results: &'a Results,
    pub(super) keys: &'a [KeyPath],
    /// The position of the metric that has ranked the entries.
    pub(super) metric: usize,
    pub(super) is_grouped: bool,
    pub(super) entries: Vec<Entry<'a>>,
    /// How many of the entries are shown.
    pub(super) shown: usize,
}

impl<'a> Ranking<'a> {
    pub fn of_runs(results: &'a Results, metric: usize) -> Self {
        let entries = results.rows.iter().map(Entry::Run).collect();
        Self { results, keys: &results.keys, metric, is_grouped: false, entries, shown: results.rows.len() }
    }

    pub fn of_means(results: &'a Results, means: &'a Means<'a>, metric: usize) -> Self {
        let entries = means.groups.iter().map(Entry::Group).collect();
        Self { results, keys: &means.keys, metric, is_grouped: true, entries, shown: means.groups.len() }
    }

    /// Shows only the first `count` entries.
    pub fn top(self, count: usize) -> Self {
        Self { shown: self.shown.min(count), ..self }
    }

    /// Shows only the first few pruned entries, so that they do not push the others off the screen. If all are pruned,
    /// all are shown.
    pub fn with_few_pruned(mut self) -> Self {
        let pruned = self.entries.iter().filter(|entry| entry.is_pruned()).count();
        if pruned <= 2 * PRUNED_SHOWN || pruned == self.entries.len() {
            return self;
        }
        let mut seen = 0;
        let is_left_out = |entry: &mut Entry<'_>| {
            seen += usize::from(entry.is_pruned());
            entry.is_pruned() && seen > PRUNED_SHOWN
        };
        let left_out: Vec<_> = self.entries.extract_if(.., is_left_out).collect();
        self.shown = self.entries.len();
        self.entries.extend(left_out);
        self
    }

    /// Returns how many entries there are, if some of them are not shown.
    pub fn total_if_cut(&self) -> Option<usize> {
        (self.shown < self.entries.len()).then_some(self.entries.len())
    }

    /// Sorts the shown entries by `key`. Entries with the same value stay best first.
    pub fn sorted_by(mut self, key: &KeyPath) -> Self {
        self.entries[..self.shown].sort_by(|one, other| order(one.config().at(key), other.config().at(key)));
        self
    }

    pub(super) fn shown(&self) -> &[Entry<'a>] {
        &self.entries[..self.shown]
    }

    /// Returns the entries that share the best value.
    pub(super) fn leaders(&self) -> impl Iterator<Item = &Entry<'_>> {
        let score = self.entries.first().and_then(|first| first.score(self.metric));
        self.entries.iter().take_while(move |entry| score.is_some() && entry.score(self.metric) == score)
    }

    pub fn metric(&self) -> usize {
        self.metric
    }
}

/// Sorts numbers first, then other values by their text, and last the runs that lack the key.
pub(super) fn order(one: Option<&Value>, other: Option<&Value>) -> Ordering {
    match (one.and_then(Value::as_number), other.and_then(Value::as_number)) {
        (Some(one), Some(other)) => one.total_cmp(&other),
        (None, None) => (one.is_none(), one.map(plain)).cmp(&(other.is_none(), other.map(plain))),
        (one, other) => one.is_none().cmp(&other.is_none()),
    }
}
