//! Runs that differ only in some keys, such as the seed, taken together.

use indexmap::IndexMap;
use itertools::Itertools;

use super::key_kinds::is_from_parents;
use super::table::{Results, Row};
use crate::model::value::{KeyPath, Table, write_canonical};
use crate::planner::load::Parent;
use crate::planner::plan::Plan;
use crate::planner::spec::Formula;

pub struct Means<'a> {
    /// The keys that still vary.
    pub keys: Vec<KeyPath>,
    /// The groups, best first.
    pub groups: Vec<Group<'a>>,
}

pub struct Group<'a> {
    /// What its runs have in common.
    pub config: Table,
    /// Its runs in order, whatever their state.
    pub rows: Vec<&'a Row>,
    /// One mean for each metric.
    pub means: Vec<Mean>,
}

/// A mean over the runs that succeeded with a value. One NaN makes it NaN: a seed that diverged is part of the result.
/// A group with a pruned run has no mean, since the runs that were spared would flatter it.
#[derive(Clone, Copy)]
pub struct Mean {
    pub mean: Option<f64>,
    /// The sample standard deviation, so there is none for one run.
    pub deviation: Option<f64>,
    pub n: usize,
}

impl Mean {
    fn of(values: &[f64]) -> Self {
        let n = values.len();
        let is_constant = values.iter().all_equal();
        let mean = values.first().map(|&first| if is_constant { first } else { values.iter().sum::<f64>() / n as f64 });
        let squares = |mean: f64| values.iter().map(|value| (value - mean) * (value - mean)).sum::<f64>();
        Self { mean, deviation: mean.filter(|_| n > 1).map(|mean| (squares(mean) / (n - 1) as f64).sqrt()), n }
    }
}

impl Group<'_> {
    pub fn has_pruned_run(&self) -> bool {
        self.rows.iter().any(|row| row.is_pruned())
    }

    pub fn number(&self, metric: usize) -> Option<f64> {
        self.means.get(metric)?.mean.filter(|mean| !mean.is_nan())
    }
}

impl<'a> Means<'a> {
    /// Groups the runs that differ only in the keys `over`, and ranks the groups by the mean of `metric`.
    pub fn new(results: &'a Results, plan: &Plan, over: &[KeyPath], metric: usize) -> Self {
        let dropped = with_dependents(plan, over);
        let kept = results.keys.iter().filter(|key| !dropped.iter().any(|dropped| key.starts_with(dropped)));
        let keys = kept.cloned().collect_vec();
        // Copying each config is slow, and needed only if a table that varies has one of the dropped keys in it.
        let holds_dropped = dropped.iter().any(|dropped| keys.iter().any(|key| dropped.starts_with(key)));
        // Two parents from different launches can have the same name and the same swept keys, so those do not suffice.
        let averages_parents = over.iter().any(|key| is_from_parents(plan, key));
        let of_parent = KeyPath::parse(Parent::NAME).child(if averages_parents { "command" } else { "id" });
        let mut groups: IndexMap<_, Group<'a>> = IndexMap::new();
        for row in results.rows.iter().sorted_by_key(|row| row.index) {
            // An override's key that is made from the run's id or folder would give each run a group of its own.
            let without_dropped = || {
                let mut config = Table::clone(&row.settled_config);
                dropped.iter().for_each(|key| _ = config.unset(key));
                config
            };
            let trimmed = holds_dropped.then(without_dropped);
            let config = trimmed.as_ref().unwrap_or(&row.settled_config);
            let identity = grouping_key(config, keys.iter().chain(results.is_stage.then_some(&of_parent)));
            let new_group = || Group { config: without_dropped(), rows: Vec::new(), means: Vec::new() };
            // Overrides may differ in nothing but their command.
            groups.entry((identity, &row.command, row.has_former_parent)).or_insert_with(new_group).rows.push(row);
        }
        let mut groups = groups.into_values().collect_vec();
        for group in &mut groups {
            let counted = if group.has_pruned_run() { &[][..] } else { &group.rows };
            let succeeded = || counted.iter().filter(|row| row.has_succeeded());
            let mean = |metric: usize| Mean::of(&succeeded().filter_map(|row| row.values[metric]).collect_vec());
            group.means = (0..results.metrics.len()).map(mean).collect();
        }
        if let Some((_, by)) = results.metrics.get(metric) {
            let furthest_step = |group: &Group<'_>| {
                group.rows.iter().filter_map(|row| row.pruned?.step).fold(f64::NEG_INFINITY, f64::max)
            };
            groups.sort_by(|one, other| match (one.means[metric].mean, other.means[metric].mean) {
                (Some(one), Some(other)) => by.goal.order(one, other),
                (None, None) => (one.has_pruned_run().cmp(&other.has_pruned_run()))
                    .then_with(|| furthest_step(other).total_cmp(&furthest_step(one))),
                (one, other) => one.is_none().cmp(&other.is_none()),
            });
        }
        Self { keys, groups }
    }
}

/// Returns the runs that can be the best, best first: each by itself, or with `over` grouped by config. The results must
/// be ranked by `metric`.
pub fn ranked_runs<'a>(results: &'a Results, plan: &Plan, over: &[KeyPath], metric: usize) -> Vec<Vec<&'a Row>> {
    let has_score = |row: &&Row| row.score(metric).is_some();
    if over.is_empty() {
        return results.rows.iter().filter(has_score).map(|row| vec![row]).collect();
    }
    let groups = Means::new(results, plan, over, metric).groups.into_iter();
    let ranked = groups.filter(|group| group.number(metric).is_some());
    ranked.map(|group| group.rows.into_iter().filter(has_score).collect()).collect()
}

/// Returns bytes that are equal for two configs exactly if their values for these keys are.
pub(super) fn grouping_key<'k>(config: &Table, keys: impl IntoIterator<Item = &'k KeyPath>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for key in keys {
        config.at(key).into_iter().for_each(|value| write_canonical(&mut bytes, value));
        bytes.push(b',');
    }
    bytes
}

/// Adds the keys that are derived from `over`. A key that is derived from the seed differs between seeds too.
fn with_dependents(plan: &Plan, over: &[KeyPath]) -> Vec<KeyPath> {
    let mut keys = over.to_vec();
    for key in over.iter().filter(|key| is_from_parents(plan, key)) {
        // A group then has several parents, so it keeps only their config.
        keys.extend(["id", "name", "launch", "dir", "metrics"].map(|field| KeyPath::parse(Parent::NAME).child(field)));
        keys.push(KeyPath::parse(&format!("{}.config.{key}", Parent::NAME)));
    }
    for derived in plan.spec.overrides().iter().flat_map(|variant| &variant.derived) {
        let Formula::Expr(expr) = &derived.formula.value else { continue };
        if keys.iter().any(|key| expr.reads(key)) && !keys.contains(&derived.path) {
            keys.push(derived.path.clone());
        }
    }
    keys
}

pub fn is_named_like_a_seed(key: &KeyPath) -> bool {
    key.segments().last().is_some_and(|name| name.to_lowercase().contains("seed"))
}
