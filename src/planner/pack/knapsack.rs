//! Finds the most valuable single bin. It uses exact integers, because the lower bounds depend on it.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::budget::Budget;
use super::sizes::{Pattern, Sizes};

/// This limit bounds the memory, since a front can double with each lot.
const MAX_FILLINGS: usize = 1_000_000;

/// Some items of one class, taken all or none.
struct Lot {
    class: usize,
    count: u64,
    load: u64,
    value: u64,
}

/// The total size and value of some lots in one bin.
#[derive(Clone, Copy, Default)]
struct Filling {
    load: u64,
    value: u64,
}

/// Returns the pattern within `demand` that has the greatest sum of `values`, and that sum. Returns `None` if finding
/// it takes too much work.
pub fn most_valuable(sizes: &Sizes, demand: &[u64], values: &[u64], budget: &mut Budget) -> Option<(Pattern, u64)> {
    let lots = lots_by_density(sizes, demand, values);
    // `fronts[i]` is the Pareto front of the first `i` lots: the fillings that are worth more than every lighter one.
    let mut fronts = vec![vec![Filling::default()]];
    let mut best = Filling::default();
    let mut memory = Budget::new(MAX_FILLINGS);
    for lot in &lots {
        let front = fronts.last()?;
        budget.spend(2 * front.len())?;
        memory.spend(2 * front.len())?;
        let front = extend(front, lot, sizes.capacity);
        best = *front.last()?;
        // No later lot is denser than this one, which limits what a filling can still gain.
        let may_win = |filling: &Filling| {
            u128::from(sizes.capacity - filling.load) * u128::from(lot.value)
                >= u128::from(best.value - filling.value) * u128::from(lot.load)
        };
        fronts.push(front.into_iter().filter(may_win).collect());
    }
    Some((trace_back(best, &lots, &fronts), best.value))
}

/// Splits each class into lots of 1, 2, 4, etc. items, from which any count can be made. The lots with the most value
/// per unit come first.
fn lots_by_density(sizes: &Sizes, demand: &[u64], values: &[u64]) -> Vec<Lot> {
    let mut lots = Vec::new();
    for class in (0..demand.len()).filter(|&class| values[class] > 0) {
        let mut left = demand[class].min(sizes.capacity / sizes.units[class]);
        let mut count = 1;
        while left > 0 {
            lots.push(Lot { class, count, load: sizes.units[class] * count, value: values[class] * count });
            left -= count;
            count = left.min(2 * count);
        }
    }
    let cross = |a: &Lot, b: &Lot| u128::from(a.value) * u128::from(b.load);
    lots.sort_by(|a, b| cross(b, a).cmp(&cross(a, b)));
    lots
}

/// Returns the front, lightest first, that results when `lot` may be taken too.
fn extend(front: &[Filling], lot: &Lot, capacity: u64) -> Vec<Filling> {
    let with_lot = front
        .iter()
        .map(|filling| Filling { load: filling.load + lot.load, value: filling.value + lot.value })
        .take_while(|filling| filling.load <= capacity);
    let lighter_or_richer = |a: &Filling, b: &Filling| (a.load, b.value) <= (b.load, a.value);
    let mut extended: Vec<Filling> = Vec::with_capacity(2 * front.len());
    for filling in front.iter().copied().merge_by(with_lot, lighter_or_richer) {
        if extended.last().is_none_or(|last| last.value < filling.value) {
            extended.push(filling);
        }
    }
    extended
}

/// Recovers the pattern that `filling` was made from.
fn trace_back(mut filling: Filling, lots: &[Lot], fronts: &[Vec<Filling>]) -> Pattern {
    let mut counts = BTreeMap::new();
    for (lot, before) in lots.iter().zip(fronts).rev() {
        let reached_without_lot =
            before.binary_search_by_key(&(filling.load, filling.value), |f| (f.load, f.value)).is_ok();
        if !reached_without_lot {
            *counts.entry(lot.class).or_default() += lot.count;
            filling.load -= lot.load;
            filling.value -= lot.value;
        }
    }
    counts.into_iter().collect()
}
