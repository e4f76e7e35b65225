//! Packs by first-fit-decreasing, in exact arithmetic.

use std::collections::BTreeSet;

use super::sizes::{Pattern, RepeatedPattern, Sizes};

/// Fills one bin at a time with the largest items that fit. That gives the same bins as placing one item at a time, and
/// makes a series of equal bins in one step.
pub fn first_fit_decreasing(sizes: &Sizes, demand: &[u64]) -> Vec<RepeatedPattern> {
    let mut demand = demand.to_vec();
    let mut waiting: BTreeSet<usize> = (0..demand.len()).filter(|&c| demand[c] > 0).collect();
    let mut patterns = Vec::new();
    while !waiting.is_empty() {
        let pattern = fill_bin(sizes, &demand, &waiting);
        let repeated = RepeatedPattern::take(pattern, u64::MAX, &mut demand);
        for (class, _) in &repeated.pattern {
            if demand[*class] == 0 {
                waiting.remove(class);
            }
        }
        patterns.push(repeated);
    }
    patterns
}

fn fill_bin(sizes: &Sizes, demand: &[u64], waiting: &BTreeSet<usize>) -> Pattern {
    let mut pattern = Pattern::new();
    let (mut load, mut items, mut next_class) = (0, 0, 0);
    loop {
        let room = sizes.capacity - load;
        let first_that_fits = sizes.units.partition_point(|&units| units > room);
        let Some(&class) = waiting.range(first_that_fits.max(next_class)..).next() else {
            return pattern;
        };
        next_class = class + 1;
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
