//! Which item goes in which bin: like durations together, and otherwise neighbouring indices.

use std::cmp::Reverse;

use super::bins::Bins;
use super::exchange::gather_long_items;
use super::inventory::Inventory;
use super::item::Item;
use super::sizes::RepeatedPattern;
use super::solve::solve;

/// How many patterns are weighed for a bin, and how many classes of each; keeps dealing linear.
const LOOKAHEAD: usize = 8;

/// Packs `items` into bins of capacity 1. Also gives a proved lower bound on the number of bins.
pub fn into_bins(items: &[Item]) -> (Bins, usize) {
    let inventory = Inventory::new(items);
    let mut queues = vec![Vec::new(); inventory.sizes.units.len()];
    for (item, &class) in inventory.class_of.iter().enumerate() {
        queues[class].push(item);
    }
    let demand: Vec<u64> = queues.iter().map(|queue| queue.len() as u64).collect();
    let solution = solve(&inventory.sizes, &demand);

    let dealt = deal(&inventory, solution.batches, &queues);
    let in_order = fill_in_order(&inventory);
    let bins = std::cmp::min_by_key(in_order, dealt, |bins| cost(&inventory, bins));
    let mut bins = gather_long_items(&inventory, bins);
    bins.renumber(&inventory.given_index);
    (bins, solution.lower_bound as usize)
}

/// The number of bins, then the time for which they are held, then the part-filled ones.
fn cost(inventory: &Inventory, bins: &Bins) -> (usize, u128, usize) {
    (
        bins.count(),
        bins.iter().map(|bin| u128::from(inventory.longest(bin))).sum(),
        bins.iter().filter(|bin| inventory.load(bin) < inventory.sizes.capacity).count(),
    )
}

/// Next-fit: the tidiest arrangement, whenever it costs no more.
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

/// Lets the first item not yet placed pick a pattern, which is filled from the head of each
/// class's queue.
fn deal(inventory: &Inventory, mut batches: Vec<RepeatedPattern>, queues: &[Vec<usize>]) -> Bins {
    let mut queues: Vec<&[usize]> = queues.iter().map(Vec::as_slice).collect();
    let mut batches_with = vec![Vec::new(); queues.len()];
    for (index, batch) in batches.iter().enumerate() {
        for &(class, _) in &batch.pattern {
            batches_with[class].push(index);
        }
    }
    let mut bins = Bins::default();
    for (item, &class) in inventory.class_of.iter().enumerate() {
        if queues[class].first() != Some(&item) {
            continue;
        }
        let offers = &mut batches_with[class];
        drop_leading_spent(offers, &batches);
        let chosen = offers
            .iter()
            .take(LOOKAHEAD)
            .min_by_key(|&&offer| Reverse(work_done(inventory, &batches[offer], &queues)))
            .expect("the batches have a place for every item");
        let batch = &mut batches[*chosen];
        batch.bins -= 1;
        bins.push(batch.pattern.iter().flat_map(|&(class, count)| {
            let (taken, rest) = queues[class].split_at(count as usize);
            queues[class] = rest;
            taken.iter().copied()
        }));
    }
    bins
}

/// Roughly the size × time of the next bin of `batch`; with no durations, its load.
fn work_done(inventory: &Inventory, batch: &RepeatedPattern, queues: &[&[usize]]) -> u128 {
    let work = |&(class, count): &(usize, u64)| {
        let shortest = inventory.seconds(queues[class][count as usize - 1]);
        u128::from(inventory.sizes.units[class] * count) * (u128::from(shortest) + 1)
    };
    batch.pattern.iter().take(LOOKAHEAD).map(work).sum()
}

/// Removes batches with no bins left, until the first `LOOKAHEAD` offers all have one.
fn drop_leading_spent(offers: &mut Vec<usize>, batches: &[RepeatedPattern]) {
    let mut live = 0;
    while live < offers.len().min(LOOKAHEAD) {
        if batches[offers[live]].bins == 0 {
            offers.swap_remove(live);
        } else {
            live += 1;
        }
    }
}
