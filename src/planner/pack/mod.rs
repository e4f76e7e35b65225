//! Node fractions and durations go in. Containers of item indices come out, each item pinned to
//! its devices, with a proved lower bound on the number of containers.
//!
//! Runs into devices and devices into containers (`devices`) are both bin packing: `solve` finds
//! the fewest bins from the sizes alone, and `arrange` decides which item takes which place.
//! Work is bounded by steps, so the result is the same on every machine.

mod arrange;
mod bins;
mod budget;
mod devices;
mod exchange;
mod first_fit;
mod fraction;
mod inventory;
mod knapsack;
mod prices;
mod relaxation;
mod search;
mod sizes;
mod solve;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use fraction::{Fraction, as_float, simplest_fraction};

/// One run, as the packer sees it.
#[derive(Clone, Copy, Debug)]
pub struct Item {
    pub fraction: Fraction,
    /// The expected duration. Runs without one count as the shortest.
    pub seconds: Option<u64>,
}

/// A run's place in its container.
#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    /// An index into the items given to [`pack`].
    pub item: usize,
    /// Empty when the node has no GPUs.
    pub devices: Range<u32>,
}

#[derive(Clone, Debug)]
pub struct Packing {
    /// Sorted by item, within and across containers. Each uses devices `0..k`, with no holes.
    pub containers: Vec<Vec<Placement>>,
    /// No packing has fewer containers. A packing with this many is optimal.
    pub lower_bound: usize,
}

/// Packs `items` into as few containers as it can, each with `gpus` devices (at most 1024).
pub fn pack(items: &[Item], gpus: u32) -> Packing {
    let mut packing = match gpus {
        0 => pack_without_devices(items),
        _ => devices::pack_onto_devices(items, gpus),
    };
    for container in &mut packing.containers {
        container.sort_unstable_by_key(|placement| placement.item);
    }
    packing.containers.sort_by_cached_key(|container| container[0].item);
    packing
}

fn pack_without_devices(items: &[Item]) -> Packing {
    let (bins, lower_bound) = arrange::into_bins(items);
    let place = |&item| Placement { item, devices: 0..0 };
    Packing { containers: bins.iter().map(|bin| bin.iter().map(place).collect()).collect(), lower_bound }
}
