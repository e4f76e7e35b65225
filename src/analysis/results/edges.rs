//! Whether the best run lies where a swept range ends, so that a better one may lie beyond it.

use itertools::Itertools;

use super::forest::Feature;
use super::importance::importances;
use super::key_kinds::{is_derived, is_drawn, is_from_parents};
use crate::model::value::{KeyPath, Table, Value};
use crate::planner::plan::Plan;

/// With only two values, each would be an edge.
const LEAST_VALUES: usize = 3;
/// Among random draws, one value in this many at each end counts as the edge.
const OUTERMOST: usize = 20;

pub struct Edge {
    pub key: KeyPath,
    pub value: Value,
    pub is_low: bool,
    /// Whether no run went further.
    pub is_outermost: bool,
}

/// `best` are the configs that share the best value, `compared` those that have a result, and `tried` those of all runs
/// that were launched. A value whose runs crashed or are under way is no result, but the range does reach it.
pub fn edges(plan: &Plan, keys: &[KeyPath], best: &[&Table], compared: &[&Table], tried: &[&Table]) -> Vec<Edge> {
    let edge = |key: &KeyPath| {
        let is_seed = super::means::is_named_like_a_seed(key);
        let value = best.iter().map(|config| config.at(key)).all_equal_value().ok()??;
        let number = value.as_number().filter(|_| !is_derived(plan, key) && !is_seed && !is_from_parents(plan, key))?;
        if distinct_numbers(compared, key).len() < LEAST_VALUES {
            return None;
        }
        let numbers = distinct_numbers(tried, key);
        let below = numbers.iter().position(|other| *other == number)?;
        let beyond = below.min(numbers.len() - 1 - below);
        let is_drawn = is_drawn(plan, key);
        let margin = if is_drawn { numbers.len() / OUTERMOST } else { 0 };
        let is_low = if beyond > 0 && is_drawn && plan.spec.steering.is_bayesian {
            // A Bayesian search crowds around the best value, so many draws may lie between that and the end.
            is_near_low_end(&numbers, number)?
        } else if beyond < margin.max(1) {
            beyond == below
        } else {
            return None;
        };
        if ends_at_natural_bound(&numbers, is_low) {
            return None;
        }
        Some(Edge { key: key.clone(), value: value.clone(), is_low, is_outermost: beyond == 0 })
    };
    keys.iter().filter_map(edge).collect()
}

/// Drops the edges of keys that have next to no effect on the order of `ranked`, which are configs from best to worst.
///
/// A Bayesian search learns most at the ends of a range, so that is where it leaves a key that does not matter.
pub fn without_idle_keys(edges: Vec<Edge>, plan: &Plan, keys: &[KeyPath], ranked: &[&Table]) -> Vec<Edge> {
    if edges.is_empty() || !plan.spec.steering.is_bayesian {
        return edges;
    }
    let keys = keys.iter().filter(|key| !is_derived(plan, key)).collect_vec();
    let features = keys.iter().map(|key| Feature::of(ranked.iter().map(|config| config.at(key)))).collect_vec();
    let places = (0..ranked.len()).map(|place| place as f64).collect_vec();
    let Some(found) = importances(&features, &places) else { return edges };
    let idle =
        keys.into_iter().zip(found.of_features).filter(|(_, importance)| importance.is_negligible()).collect_vec();
    edges.into_iter().filter(|edge| idle.iter().all(|(key, _)| **key != edge.key)).collect()
}

/// Returns `None` unless `number` is close to an end of the sorted `numbers`, on a linear and on a logarithmic scale.
fn is_near_low_end(numbers: &[f64], number: f64) -> Option<bool> {
    let (low, high) = (*numbers.first()?, *numbers.last()?);
    let linear = (number - low) / (high - low);
    let logarithmic = if low > 0.0 { (number / low).ln() / (high / low).ln() } else { linear };
    let margin = 1.0 / OUTERMOST as f64;
    if linear.max(logarithmic) < margin {
        return Some(true);
    }
    (linear.min(logarithmic) > 1.0 - margin).then_some(false)
}

/// Returns the numbers that `key` has in these configs, lowest first.
fn distinct_numbers(configs: &[&Table], key: &KeyPath) -> Vec<f64> {
    let numbers = configs.iter().filter_map(|config| config.at(key)?.as_number()).filter(|number| !number.is_nan());
    numbers.sorted_by(f64::total_cmp).dedup().collect()
}

/// Whether sorted numbers stop where their kind of setting does: at 0 or infinity, a count at 1, or a share at 1.
fn ends_at_natural_bound(numbers: &[f64], is_low: bool) -> bool {
    let [lowest, .., next_highest, highest] = *numbers else { return false };
    let end = if is_low { lowest } else { highest };
    let is_count = numbers.iter().all(|number| number.fract() == 0.0);
    // A share comes close to 1, whereas a learning rate gets there by factors and may go on.
    let is_share = lowest >= 0.0 && next_highest >= 0.5;
    end == 0.0 || end.is_infinite() || (end == 1.0 && if is_low { is_count } else { is_share })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_near_an_end_only_if_it_is_on_both_scales() {
        let near = |number: f64| is_near_low_end(&[1e-5, 0.1], number);
        assert_eq!([1.2e-5, 1e-3, 0.08, 0.098].map(near), [Some(true), None, None, Some(false)]);
        assert_eq!(
            [-0.95, 0.0, 0.95].map(|number| is_near_low_end(&[-1.0, 1.0], number)),
            [Some(true), None, Some(false)]
        );
    }

    #[test]
    fn zero_a_count_of_one_and_a_whole_share_are_natural_bounds() {
        for (numbers, low, high) in [
            ([0.0, 0.01, 0.1], true, false),
            ([-2.0, -1.0, 0.0], false, true),
            ([1.0, 2.0, 4.0], true, false),
            ([1.0, 1.5, f64::INFINITY], false, true),
            ([0.9, 0.99, 1.0], false, true),
            ([0.01, 0.1, 1.0], false, false),
        ] {
            assert_eq!([true, false].map(|is_low| ends_at_natural_bound(&numbers, is_low)), [low, high], "{numbers:?}");
        }
    }
}
