//! Shortens the time for which bins are held, by trading items of any size between two bins.

use std::cmp::Reverse;

use super::bins::Bins;
use super::budget::Budget;
use super::inventory::Inventory;

const STEPS: usize = 1_000_000;
const STEPS_PER_PAIR: usize = 2_000;

/// Moves long items towards the first bins. Neither the number of bins nor their total time grows.
pub fn gather_long_items(inventory: &Inventory, bins: Bins) -> Bins {
    let is_mixed = |bin: &[usize]| {
        let seconds = inventory.seconds(bin[0]);
        bin.iter().any(|&item| inventory.seconds(item) != seconds)
    };
    if !bins.iter().any(is_mixed) {
        return bins;
    }
    let mut loose: Vec<Vec<usize>> = bins.iter().map(<[usize]>::to_vec).collect();
    for bin in &mut loose {
        bin.sort_by_key(|&item| priority(inventory, item));
    }
    let mut budget = Budget::new(STEPS);
    while trade_all_pairs(inventory, &mut loose, &mut budget) == Some(true) {}
    let mut gathered = Bins::default();
    for bin in loose.into_iter().filter(|bin| !bin.is_empty()) {
        gathered.push(bin);
    }
    gathered
}

/// Each bin is kept in this order: longest first, then largest.
fn priority(inventory: &Inventory, item: usize) -> Reverse<(u64, u64)> {
    Reverse((inventory.seconds(item), inventory.units(item)))
}

/// Whether any pair traded. Near pairs come first, so that a short budget still reaches many bins.
fn trade_all_pairs(inventory: &Inventory, bins: &mut [Vec<usize>], budget: &mut Budget) -> Option<bool> {
    bins.sort_by_cached_key(|bin| Reverse(inventory.longest(bin)));
    let mut traded = false;
    for gap in 1..bins.len() {
        for first in 0..bins.len() - gap {
            budget.spend(1)?;
            let (early, late) = (&bins[first], &bins[first + gap]);
            let (Some(&shortest), Some(&longest)) = (early.last(), late.first()) else {
                continue;
            };
            let overlap = inventory.seconds(shortest) < inventory.seconds(longest);
            let has_room = inventory.load(early) + inventory.units(longest) <= inventory.sizes.capacity;
            budget.spend(early.len())?;
            if (overlap || has_room)
                && let Some(split) = trade(inventory, early, late, budget)
            {
                (bins[first], bins[first + gap]) = split;
                traded = true;
            }
        }
    }
    Some(traded)
}

/// New contents for two bins, if `early` can get items of higher priority than it has.
fn trade(
    inventory: &Inventory,
    early: &[usize],
    late: &[usize],
    budget: &mut Budget,
) -> Option<(Vec<usize>, Vec<usize>)> {
    let mut pool = [early, late].concat();
    budget.spend(pool.len())?;
    pool.sort_by_key(|&item| (priority(inventory, item), item));
    let (new_early, new_late) = first_split(inventory, &pool, budget)?;
    let rank = |&item: &usize| priority(inventory, item).0;
    let improved = new_early.iter().map(rank).gt(early.iter().map(rank));
    (improved && inventory.fits(&new_early) && inventory.fits(&new_late)).then_some((new_early, new_late))
}

/// Backtracks to the split of `pool` in two that puts its earliest items in the first bin.
fn first_split(inventory: &Inventory, pool: &[usize], budget: &mut Budget) -> Option<(Vec<usize>, Vec<usize>)> {
    let mut rooms = [inventory.sizes.capacity; 2];
    let mut sides: Vec<usize> = Vec::with_capacity(pool.len());
    let mut untried = 0;
    for _ in 0..pool.len() + STEPS_PER_PAIR {
        budget.spend(1)?;
        let Some(&item) = pool.get(sides.len()) else {
            let on = |side| {
                let placed = pool.iter().zip(&sides);
                placed.filter(|&(_, &at)| at == side).map(|(&item, _)| item).collect()
            };
            return Some((on(0), on(1)));
        };
        // Interchangeable items need only be tried in one order.
        if let Some(&side) = sides.last()
            && priority(inventory, pool[sides.len() - 1]) == priority(inventory, item)
        {
            untried = untried.max(side);
        }
        let units = inventory.units(item);
        if let Some(side) = (untried..2).find(|&side| units <= rooms[side]) {
            rooms[side] -= units;
            sides.push(side);
            untried = 0;
        } else {
            let side = sides.pop()?;
            rooms[side] += inventory.units(pool[sides.len()]);
            untried = side + 1;
        }
    }
    None
}
