//! Whether the best run lies where a swept range ends, so that a better one may lie beyond it.

use itertools::Itertools;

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
    let variants = || plan.spec.variants.iter();
    let edge = |key: &KeyPath| {
        let is_derived = variants().flat_map(|variant| &variant.derived).any(|derived| derived.path == *key);
        let is_seed = super::means::is_named_like_a_seed(key);
        let value = best.iter().map(|config| config.at(key)).all_equal_value().ok()??;
        let number = value.as_number().filter(|_| !is_derived && !is_seed)?;
        if distinct_numbers(compared, key).len() < LEAST_VALUES {
            return None;
        }
        let numbers = distinct_numbers(tried, key);
        let below = numbers.iter().position(|other| *other == number)?;
        let beyond = below.min(numbers.len() - 1 - below);
        let is_low = beyond == below;
        let is_drawn = variants().flat_map(|variant| &variant.random).any(|drawn| drawn.path == *key);
        let margin = if is_drawn { numbers.len() / OUTERMOST } else { 0 };
        if beyond >= margin.max(1) || ends_at_natural_bound(&numbers, is_low) {
            return None;
        }
        Some(Edge { key: key.clone(), value: value.clone(), is_low, is_outermost: beyond == 0 })
    };
    keys.iter().filter_map(edge).collect()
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
