//! Decides which item goes in which bin. Similar durations go together, and otherwise neighbouring indices do.

use std::cmp::Reverse;

use super::bins::Bins;
use super::exchange::gather_long_items;
use super::inventory::Inventory;
use super::item::Item;
use super::sizes::RepeatedPattern;
use super::solve::solve;

/// How many patterns are compared for a bin, and how many classes of each. The limit keeps `fill_patterns` linear.
const LOOKAHEAD: usize = 8;

/// Packs `items` into bins of capacity 1. Returns the bins and a proved lower bound on their number.
pub fn into_bins(items: &[Item]) -> (Bins, usize) {
    let inventory = Inventory::new(items);
    let mut queues = vec![Vec::new(); inventory.sizes.units.len()];
    for (item, &class) in inventory.class_of.iter().enumerate() {
        queues[class].push(item);
    }
    let demand: Vec<u64> = queues.iter().map(|queue| queue.len() as u64).collect();
    let solution = solve(&inventory.sizes, &demand);

    let from_patterns = fill_patterns(&inventory, solution.patterns, &queues);
    let in_order = fill_in_order(&inventory);
    let bins = std::cmp::min_by_key(in_order, from_patterns, |bins| cost(&inventory, bins));
    let mut bins = gather_long_items(&inventory, bins);
    bins.renumber(&inventory.original_index);
    (bins, solution.lower_bound as usize)
}

/// Returns what to minimize, in order: the number of bins, their total time, and the number that are not full.
fn cost(inventory: &Inventory, bins: &Bins) -> (usize, u128, usize) {
    (
        bins.count(),
        bins.iter().map(|bin| u128::from(inventory.longest(bin))).sum(),
        bins.iter().filter(|bin| inventory.load(bin) < inventory.sizes.capacity).count(),
    )
}

/// Packs by next-fit. That is the tidiest arrangement, so it is used whenever it costs no more.
fn fill_in_order(inventory: &Inventory) -> Bins {
    let mut bins = Bins::default();
    let mut open = Vec::new();
    let mut load = 0;
    for item in 0..inventory.class_of.len() {
        load += inventory.units(item);
        if !open.is_empty() && !inventory.sizes.surely_fits(load, open.len() as u64 + 1) {
            bins.push(open.drain(..));
            load = inventory.units(item);
        }
        open.push(item);
    }
    if !open.is_empty() {
        bins.push(open);
    }
    bins
}

/// Assigns items to the bins of `patterns`. The first item without a bin picks a pattern, which is then filled from the
/// front of each class's queue.
fn fill_patterns(inventory: &Inventory, mut patterns: Vec<RepeatedPattern>, queues: &[Vec<usize>]) -> Bins {
    let mut queues: Vec<&[usize]> = queues.iter().map(Vec::as_slice).collect();
    let mut patterns_by_class = vec![Vec::new(); queues.len()];
    for (index, repeated) in patterns.iter().enumerate() {
        for &(class, _) in &repeated.pattern {
            patterns_by_class[class].push(index);
        }
    }
    let mut bins = Bins::default();
    for (item, &class) in inventory.class_of.iter().enumerate() {
        if queues[class].first() != Some(&item) {
            continue;
        }
        let candidates = &mut patterns_by_class[class];
        drop_used_up(candidates, &patterns);
        let chosen = candidates
            .iter()
            .take(LOOKAHEAD)
            .min_by_key(|&&candidate| Reverse(work_done(inventory, &patterns[candidate], &queues)))
            .expect("the patterns have room for every item");
        let repeated = &mut patterns[*chosen];
        repeated.bins -= 1;
        bins.push(repeated.pattern.iter().flat_map(|&(class, count)| {
            let (taken, rest) = queues[class].split_at(count as usize);
            queues[class] = rest;
            taken.iter().copied()
        }));
    }
    bins
}

/// Estimates the size × time that the next bin of `repeated` would hold. Without durations, this is its load.
fn work_done(inventory: &Inventory, repeated: &RepeatedPattern, queues: &[&[usize]]) -> u128 {
    let work = |&(class, count): &(usize, u64)| {
        let shortest = inventory.seconds(queues[class][count as usize - 1]);
        u128::from(inventory.sizes.units[class] * count) * (u128::from(shortest) + 1)
    };
    repeated.pattern.iter().take(LOOKAHEAD).map(work).sum()
}

/// Removes the patterns that have no bins left, until the first `LOOKAHEAD` candidates all have one.
fn drop_used_up(candidates: &mut Vec<usize>, patterns: &[RepeatedPattern]) {
    let mut kept = 0;
    while kept < candidates.len().min(LOOKAHEAD) {
        if patterns[candidates[kept]].bins == 0 {
            candidates.swap_remove(kept);
        } else {
            kept += 1;
        }
    }
}
