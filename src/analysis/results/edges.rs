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

/// `best` are the configs that share the best value, and `tried` those of all runs that were launched.
pub fn edges(plan: &Plan, keys: &[KeyPath], best: &[&Table], tried: &[&Table]) -> Vec<Edge> {
    let variants = || plan.spec.variants.iter();
    let edge = |key: &KeyPath| {
        let is_derived = variants().flat_map(|variant| &variant.derived).any(|derived| derived.path == *key);
        let is_seed = key.segments().last()?.to_lowercase().contains("seed");
        let value = best.iter().map(|config| config.at(key)).all_equal_value().ok()??;
        let number = value.as_number().filter(|_| !is_derived && !is_seed)?;
        let numbers = tried.iter().filter_map(|config| config.at(key)?.as_number()).filter(|number| !number.is_nan());
        let numbers = numbers.sorted_by(f64::total_cmp).dedup().collect_vec();
        let below = numbers.iter().position(|other| *other == number).filter(|_| numbers.len() >= LEAST_VALUES)?;
        let beyond = below.min(numbers.len() - 1 - below);
        let is_drawn = variants().flat_map(|variant| &variant.random).any(|drawn| drawn.path == *key);
        let margin = if is_drawn { numbers.len() / OUTERMOST } else { 0 };
        (beyond < margin.max(1)).then(|| Edge {
            key: key.clone(),
            value: value.clone(),
            is_low: beyond == below,
            is_outermost: beyond == 0,
        })
    };
    keys.iter().filter_map(edge).collect()
}
