//! The items being packed, renumbered longest first so that later passes read memory in order.

use std::cmp::Reverse;

use super::item::Item;
use super::sizes::Sizes;

pub struct Inventory {
    pub sizes: Sizes,
    /// The size class of each item, as an index into `sizes`.
    pub class_of: Vec<usize>,
    /// The index by which the caller knows each item. Items of equal duration stay in the caller's order.
    pub original_index: Vec<usize>,
    seconds: Vec<u64>,
}

impl Inventory {
    pub fn new(items: &[Item]) -> Self {
        let (sizes, class_of) = Sizes::classify(items);
        let seconds = items.iter().map(|item| Reverse(item.seconds.unwrap_or(0)));
        let mut order: Vec<(Reverse<u64>, usize)> = seconds.zip(0..).collect();
        order.sort_unstable();
        Self {
            sizes,
            class_of: order.iter().map(|&(_, index)| class_of[index]).collect(),
            original_index: order.iter().map(|&(_, index)| index).collect(),
            seconds: order.iter().map(|&(Reverse(seconds), _)| seconds).collect(),
        }
    }

    pub fn seconds(&self, item: usize) -> u64 {
        self.seconds[item]
    }

    pub fn units(&self, item: usize) -> u64 {
        self.sizes.units[self.class_of[item]]
    }

    /// Returns the duration of the bin's longest item, which is how long the bin is held.
    pub fn longest(&self, bin: &[usize]) -> u64 {
        bin.iter().map(|&item| self.seconds(item)).fold(0, u64::max)
    }

    pub fn fits(&self, bin: &[usize]) -> bool {
        self.sizes.fits(bin.iter().map(|&item| (self.class_of[item], 1)))
    }

    pub fn load(&self, bin: &[usize]) -> u64 {
        bin.iter().map(|&item| self.units(item)).sum()
    }
}
