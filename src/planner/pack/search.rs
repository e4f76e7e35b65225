//! Decides by exhaustive search whether a few items fit in a given number of bins.

use std::collections::BTreeSet;

use super::budget::Budget;
use super::prices::Prices;
use super::sizes::{Pattern, RepeatedPattern, Sizes};

/// This limit bounds the depth of the recursion.
const MAX_ITEMS: u64 = 256;

pub enum Outcome {
    Packed(Vec<RepeatedPattern>),
    Impossible,
    /// There were too many items, or the budget ran out.
    Unknown,
}

/// Tries to pack `demand` into `bins` bins. The stronger the `prices`, the sooner a wasteful bin is ruled out.
pub fn search(sizes: &Sizes, prices: &Prices, demand: &[u64], bins: u64, budget: &mut Budget) -> Outcome {
    let Some(slack) = prices.slack(demand, bins) else {
        return Outcome::Impossible;
    };
    if demand.iter().sum::<u64>() > MAX_ITEMS {
        return Outcome::Unknown;
    }
    let mut search =
        Search { sizes, prices, demand: demand.to_vec(), closed: Vec::new(), dead_ends: BTreeSet::new(), budget };
    match search.open_bin(slack) {
        Some(true) => Outcome::Packed(search.closed),
        Some(false) => Outcome::Impossible,
        None => Outcome::Unknown,
    }
}

/// The state of one search. Each method returns whether the remaining `demand` can be packed into bins that waste at
/// most `slack` in value, or `None` if the budget runs out.
struct Search<'a> {
    sizes: &'a Sizes,
    prices: &'a Prices,
    demand: Vec<u64>,
    closed: Vec<RepeatedPattern>,
    dead_ends: BTreeSet<(u128, Vec<u64>)>,
    budget: &'a mut Budget,
}

impl Search<'_> {
    /// Opens the next bin with the largest remaining item, which has to go somewhere.
    fn open_bin(&mut self, slack: u128) -> Option<bool> {
        let Some(largest) = self.demand.iter().position(|&count| count > 0) else {
            return Some(true);
        };
        self.budget.spend(4 * self.demand.len())?;
        if !self.dead_ends.insert((slack, self.demand.clone())) {
            return Some(false);
        }
        self.add(largest, &mut Pattern::new(), self.sizes.capacity, slack)
    }

    /// Puts one item of `class` in the open bin, then tries each way to continue with items that are no larger.
    fn add(&mut self, class: usize, bin: &mut Pattern, room: u64, slack: u128) -> Option<bool> {
        self.budget.spend(self.demand.len())?;
        let room = room - self.sizes.units[class];
        self.demand[class] -= 1;
        bin.push((class, 1));
        let mut is_maximal = true;
        for next in 0..self.demand.len() {
            if self.demand[next] > 0 && self.sizes.units[next] <= room {
                is_maximal = false;
                if next >= class && self.add(next, bin, room, slack)? {
                    return Some(true);
                }
            }
        }
        // Closing a bin that has room for another item never helps.
        if is_maximal && self.close_bin(bin, slack)? {
            return Some(true);
        }
        bin.pop();
        self.demand[class] += 1;
        Some(false)
    }

    fn close_bin(&mut self, bin: &Pattern, slack: u128) -> Option<bool> {
        let value: u64 = bin.iter().map(|&(class, _)| self.prices.values[class]).sum();
        let Some(slack) = slack.checked_sub((self.prices.max_bin_value - value).into()) else {
            return Some(false);
        };
        let packed = self.open_bin(slack)?;
        if packed {
            let classes = bin.chunk_by(|a, b| a.0 == b.0);
            let pattern = classes.map(|same| (same[0].0, same.len() as u64)).collect();
            self.closed.push(RepeatedPattern { pattern, bins: 1 });
        }
        Some(packed)
    }
}
