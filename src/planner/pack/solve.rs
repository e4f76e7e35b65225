//! The fewest bins for a count of each size: cheap methods first, until one meets the bound.

use super::budget::Budget;
use super::first_fit::first_fit_decreasing;
use super::prices::Prices;
use super::relaxation::relax;
use super::search::{Outcome, search};
use super::sizes::{Pattern, RepeatedPattern, Sizes, bin_count};

/// With more classes, the linear program would not finish within its steps.
const MAX_CLASSES: usize = 128;
const RELAXATION_STEPS: usize = 20_000_000;
const LEFTOVER_STEPS: usize = 200_000;
const SEARCH_STEPS: usize = 4_000_000;

pub struct Solution {
    pub batches: Vec<RepeatedPattern>,
    pub lower_bound: u64,
}

pub fn solve(sizes: &Sizes, demand: &[u64]) -> Solution {
    let mut solution =
        Solution { batches: first_fit_decreasing(sizes, demand), lower_bound: simple_bound(sizes, demand) };
    if !solution.is_optimal() && demand.len() <= MAX_CLASSES {
        let mut budget = Budget::new(RELAXATION_STEPS);
        let relaxation = relax(sizes, demand, bin_count(&solution.batches), &mut budget);
        let prices = relaxation.prices;
        solution.lower_bound = solution.lower_bound.max(prices.bins_needed(demand));
        solution.round(sizes, &prices, demand, relaxation.usage, &mut budget);
        solution.search_everything(sizes, &prices, demand);
    }
    solution
}

/// The total volume; and, for each size, how few items at least that large share a bin.
fn simple_bound(sizes: &Sizes, demand: &[u64]) -> u64 {
    let mut bound = Prices::by_volume(sizes).bins_needed(demand);
    let mut at_least_as_large = 0;
    for (units, count) in sizes.units.iter().zip(demand) {
        at_least_as_large += count;
        bound = bound.max(at_least_as_large.div_ceil(sizes.capacity / units));
    }
    bound
}

impl Solution {
    fn is_optimal(&self) -> bool {
        bin_count(&self.batches) == self.lower_bound
    }

    /// Keeps `batches` if they are fewer bins, and fit in exact fractions as well as in units.
    fn offer(&mut self, sizes: &Sizes, batches: Vec<RepeatedPattern>) -> bool {
        let fits = |batch: &RepeatedPattern| sizes.fits(batch.pattern.iter().copied());
        let better = bin_count(&batches) < bin_count(&self.batches) && batches.iter().all(fits);
        if better {
            self.batches = batches;
        }
        better
    }

    /// Fixes the whole bins of `usage` and packs what is left over. While that falls short,
    /// solves the linear program for the leftovers and does the same again.
    fn round(
        &mut self,
        sizes: &Sizes,
        prices: &Prices,
        demand: &[u64],
        mut usage: Vec<(Pattern, f64)>,
        budget: &mut Budget,
    ) {
        let mut leftover_budget = Budget::new(LEFTOVER_STEPS);
        let mut leftover = demand.to_vec();
        let mut fixed = Vec::new();
        while !self.is_optimal() {
            let whole = take_whole_bins(usage, &mut leftover);
            if whole.is_empty() {
                return;
            }
            fixed.extend(whole);
            let rest = first_fit_decreasing(sizes, &leftover);
            self.offer(sizes, [&fixed[..], &rest].concat());
            if !self.is_optimal()
                && let Some(bins) = self.lower_bound.checked_sub(bin_count(&fixed))
                && let Outcome::Packed(rest) = search(sizes, prices, &leftover, bins, &mut leftover_budget)
            {
                self.offer(sizes, [&fixed[..], &rest].concat());
            }
            let to_beat = bin_count(&self.batches).saturating_sub(bin_count(&fixed));
            let relaxation = relax(sizes, &leftover, to_beat, budget);
            if relaxation.prices.bins_needed(&leftover) >= to_beat || budget.spend(1).is_none() {
                return;
            }
            usage = relaxation.usage;
        }
    }

    /// Closes the gap from above, or proves that it cannot be closed.
    fn search_everything(&mut self, sizes: &Sizes, prices: &Prices, demand: &[u64]) {
        let mut budget = Budget::new(SEARCH_STEPS);
        while !self.is_optimal() {
            let bins = bin_count(&self.batches);
            match search(sizes, prices, demand, bins - 1, &mut budget) {
                Outcome::Packed(batches) => {
                    if !self.offer(sizes, batches) {
                        return;
                    }
                }
                Outcome::Impossible => self.lower_bound = bins,
                Outcome::Unknown => return,
            }
        }
    }
}

/// Rounds `usage` down, except that the most used pattern gets a bin even if it has less than one.
fn take_whole_bins(mut usage: Vec<(Pattern, f64)>, demand: &mut [u64]) -> Vec<RepeatedPattern> {
    const ROUNDING_ERROR: f64 = 1e-6;
    usage.sort_by(|a, b| b.1.total_cmp(&a.1));
    let mut batches = Vec::new();
    for (pattern, bins) in usage {
        let limit = ((bins + ROUNDING_ERROR) as u64).max(batches.is_empty().into());
        let batch = RepeatedPattern::take(pattern, limit, demand);
        if batch.bins > 0 {
            batches.push(batch);
        }
    }
    batches
}
