//! Describes the configs that were run with several seeds, and their means. A config is identified by its position
//! among the configs, which are in the order of their first runs.

use std::vec::IntoIter;

use itertools::Itertools;
use serde_json::{Value as Json, json};

use super::number::number;
use crate::analysis::results::{Group, Mean, Means, Results, Row, is_named_like_a_seed};
use crate::model::value::KeyPath;
use crate::planner::plan::Plan;

/// Returns the keys to take means over. There are none unless some runs differ in nothing else.
pub fn keys(results: &Results, plan: &Plan) -> Vec<KeyPath> {
    let mut over = plan.spec.mean_over.clone();
    if over.is_empty() {
        over.extend(results.keys.iter().filter(|key| is_named_like_a_seed(key)).cloned());
    }
    if over.is_empty() || results.metrics.is_empty() {
        return Vec::new();
    }
    let groups = Means::new(results, plan, &over, 0).groups;
    // Seeds that the sweep does not name are pruned one by one, which may leave no config whole.
    let is_bad_guess = plan.spec.mean_over.is_empty() && groups.iter().all(Group::has_pruned_run);
    if groups.len() < results.rows.len() && !is_bad_guess { over } else { Vec::new() }
}

/// Describes which runs belong together. `averaged` names the keys `over` and those that are derived from them.
pub fn describe(results: &Results, means: &Means<'_>, over: &[KeyPath], position: impl Fn(&Row) -> usize) -> Json {
    let averaged = results.keys.iter().filter(|key| !means.keys.contains(key));
    let runs = |group: &Group<'_>| group.rows.iter().map(|row| position(row)).collect_vec();
    json!({
        "over": over.iter().map(ToString::to_string).collect_vec(),
        "averaged": averaged.map(ToString::to_string).collect_vec(),
        "configs": in_run_order(means, &position).map(|(_, group)| runs(group)).collect_vec(),
    })
}

/// Describes each config's mean of the metric that has ranked `means`. A place is counted from 0.
pub fn describe_means(means: &Means<'_>, metric: usize, position: impl Fn(&Row) -> usize) -> Json {
    let describe = |(place, group): (usize, &Group<'_>)| {
        let Mean { mean, deviation, n } = group.means[metric];
        json!({ "place": place, "mean": mean.map(number), "deviation": deviation.map(number), "n": n })
    };
    in_run_order(means, position).map(describe).collect()
}

/// Returns each group with its place in the ranking.
fn in_run_order<'a>(means: &'a Means<'a>, position: impl Fn(&Row) -> usize) -> IntoIter<(usize, &'a Group<'a>)> {
    means.groups.iter().enumerate().sorted_by_cached_key(|(_, group)| group.rows.iter().map(|row| position(row)).min())
}
