//! Finds the fewest bins for a count of each size. It tries the cheap methods first, until one meets the lower bound.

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
    pub patterns: Vec<RepeatedPattern>,
    pub lower_bound: u64,
}

pub fn solve(sizes: &Sizes, demand: &[u64]) -> Solution {
    let mut solution =
        Solution { patterns: first_fit_decreasing(sizes, demand), lower_bound: simple_bound(sizes, demand) };
    if !solution.is_optimal() && demand.len() <= MAX_CLASSES {
        let mut budget = Budget::new(RELAXATION_STEPS);
        let relaxation = relax(sizes, demand, bin_count(&solution.patterns), &mut budget);
        let prices = relaxation.prices;
        solution.lower_bound = solution.lower_bound.max(prices.bins_needed(demand));
        solution.round_relaxation(sizes, &prices, demand, relaxation.usage, &mut budget);
        solution.search_exhaustively(sizes, &prices, demand);
    }
    solution
}

/// Returns the best of the cheap lower bounds. One is the total volume. Each size gives another, since only so many
/// items at least that large fit in a bin.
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
        bin_count(&self.patterns) == self.lower_bound
    }

    /// Keeps `patterns` if they use fewer bins, and fit in exact fractions as well as in units. Returns whether it did.
    fn keep_if_better(&mut self, sizes: &Sizes, patterns: Vec<RepeatedPattern>) -> bool {
        let fits = |repeated: &RepeatedPattern| sizes.fits(repeated.pattern.iter().copied());
        let better = bin_count(&patterns) < bin_count(&self.patterns) && patterns.iter().all(fits);
        if better {
            self.patterns = patterns;
        }
        better
    }

    /// Fixes the whole bins of `usage` and packs what is left over. Until that is optimal, it solves the linear program
    /// for the leftovers and repeats.
    fn round_relaxation(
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
            self.keep_if_better(sizes, [&fixed[..], &rest].concat());
            if !self.is_optimal()
                && let Some(bins) = self.lower_bound.checked_sub(bin_count(&fixed))
                && let Outcome::Packed(rest) = search(sizes, prices, &leftover, bins, &mut leftover_budget)
            {
                self.keep_if_better(sizes, [&fixed[..], &rest].concat());
            }
            let to_beat = bin_count(&self.patterns).saturating_sub(bin_count(&fixed));
            let relaxation = relax(sizes, &leftover, to_beat, budget);
            if relaxation.prices.bins_needed(&leftover) >= to_beat || budget.spend(1).is_none() {
                return;
            }
            usage = relaxation.usage;
        }
    }

    /// Searches for a packing with one bin fewer, until it meets the lower bound, proves that there is none, or gives
    /// up.
    fn search_exhaustively(&mut self, sizes: &Sizes, prices: &Prices, demand: &[u64]) {
        let mut budget = Budget::new(SEARCH_STEPS);
        while !self.is_optimal() {
            let bins = bin_count(&self.patterns);
            match search(sizes, prices, demand, bins - 1, &mut budget) {
                Outcome::Packed(patterns) => {
                    if !self.keep_if_better(sizes, patterns) {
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
    let mut patterns = Vec::new();
    for (pattern, bins) in usage {
        let rounded_down = (bins + ROUNDING_ERROR) as u64;
        let limit = if patterns.is_empty() { rounded_down.max(1) } else { rounded_down };
        let repeated = RepeatedPattern::take(pattern, limit, demand);
        if repeated.bins > 0 {
            patterns.push(repeated);
        }
    }
    patterns
}
