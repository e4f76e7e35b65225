//! Exact first-fit-decreasing.

use std::collections::BTreeSet;

use super::sizes::{Pattern, RepeatedPattern, Sizes};

/// Fills one bin at a time with the largest items that fit. That gives the same bins as placing
/// one item at a time, and lets a run of equal bins be made in one step.
pub fn first_fit_decreasing(sizes: &Sizes, demand: &[u64]) -> Vec<RepeatedPattern> {
    let mut demand = demand.to_vec();
    let mut waiting: BTreeSet<usize> = (0..demand.len()).filter(|&c| demand[c] > 0).collect();
    let mut batches = Vec::new();
    while !waiting.is_empty() {
        let pattern = fill_bin(sizes, &demand, &waiting);
        let batch = RepeatedPattern::take(pattern, u64::MAX, &mut demand);
        for (class, _) in &batch.pattern {
            if demand[*class] == 0 {
                waiting.remove(class);
            }
        }
        batches.push(batch);
    }
    batches
}

fn fill_bin(sizes: &Sizes, demand: &[u64], waiting: &BTreeSet<usize>) -> Pattern {
    let mut pattern = Pattern::new();
    let (mut load, mut items, mut untried) = (0, 0, 0);
    loop {
        let room = sizes.capacity - load;
        let small_enough = sizes.units.partition_point(|&units| units > room);
        let Some(&class) = waiting.range(small_enough.max(untried)..).next() else {
            return pattern;
        };
        untried = class + 1;
        let units = sizes.units[class];
        let fits = |&count: &u64| {
            sizes.surely_fits(load + units * count, items + count)
                || sizes.fits(pattern.iter().copied().chain([(class, count)]))
        };
        if let Some(count) = (1..=demand[class].min(room / units)).rev().find(fits) {
            pattern.push((class, count));
            load += units * count;
            items += count;
        }
    }
}
