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
    let mut contents: Vec<Vec<usize>> = bins.iter().map(<[usize]>::to_vec).collect();
    for bin in &mut contents {
        bin.sort_by_key(|&item| priority(inventory, item));
    }
    let mut budget = Budget::new(STEPS);
    while trade_all_pairs(inventory, &mut contents, &mut budget) == Some(true) {}
    let mut gathered = Bins::default();
    for bin in contents.into_iter().filter(|bin| !bin.is_empty()) {
        gathered.push(bin);
    }
    gathered
}

/// Returns the sort key of the items within a bin: longest first, then largest.
fn priority(inventory: &Inventory, item: usize) -> Reverse<(u64, u64)> {
    Reverse((inventory.seconds(item), inventory.units(item)))
}

/// Returns whether any pair of bins traded, or `None` if the budget ran out. Near pairs come first, so that a small
/// budget still reaches many bins.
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
            let durations_overlap = inventory.seconds(shortest) < inventory.seconds(longest);
            let has_room = inventory.load(early) + inventory.units(longest) <= inventory.sizes.capacity;
            budget.spend(early.len())?;
            if (durations_overlap || has_room)
                && let Some(split) = trade(inventory, early, late, budget)
            {
                (bins[first], bins[first + gap]) = split;
                traded = true;
            }
        }
    }
    Some(traded)
}

/// Returns new contents for the two bins, if `early` can get items of higher priority than it has.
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
    if improved && inventory.fits(&new_early) && inventory.fits(&new_late) { Some((new_early, new_late)) } else { None }
}

/// Splits `pool` between two bins by backtracking, with its earliest items in the first bin wherever possible.
fn first_split(inventory: &Inventory, pool: &[usize], budget: &mut Budget) -> Option<(Vec<usize>, Vec<usize>)> {
    let mut rooms = [inventory.sizes.capacity; 2];
    // `sides[i]` is the bin, 0 or 1, that `pool[i]` is in.
    let mut sides: Vec<usize> = Vec::with_capacity(pool.len());
    let mut next_side = 0;
    for _ in 0..pool.len() + STEPS_PER_PAIR {
        budget.spend(1)?;
        let Some(&item) = pool.get(sides.len()) else {
            let items_on = |side| {
                let assigned = pool.iter().zip(&sides);
                assigned.filter(|&(_, &at)| at == side).map(|(&item, _)| item).collect()
            };
            return Some((items_on(0), items_on(1)));
        };
        // Interchangeable items need only be tried in one order.
        if let Some(&side) = sides.last()
            && priority(inventory, pool[sides.len() - 1]) == priority(inventory, item)
        {
            next_side = next_side.max(side);
        }
        let units = inventory.units(item);
        if let Some(side) = (next_side..2).find(|&side| units <= rooms[side]) {
            rooms[side] -= units;
            sides.push(side);
            next_side = 0;
        } else {
            let side = sides.pop()?;
            rooms[side] += inventory.units(pool[sides.len()]);
            next_side = side + 1;
        }
    }
    None
}
