//! Packs runs into containers by their node fractions and durations. The result pins each run to its devices, and has a
//! proved lower bound on the number of containers.
//!
//! Putting runs on devices and devices in containers (`devices`) are both bin packing. `solve` finds the fewest bins
//! from the sizes alone, and `arrange` decides which item goes in which bin. Work is limited by a count of steps, so
//! the result is the same on every machine.

mod arrange;
mod bins;
mod budget;
mod devices;
mod exchange;
mod first_fit;
mod fraction;
mod inventory;
mod item;
mod knapsack;
mod packing;
mod prices;
mod queue;
mod relaxation;
mod search;
mod sizes;
mod solve;
#[cfg(test)]
mod tests;

pub use fraction::{Fraction, as_float, simplest_fraction};
pub use item::Item;
pub use packing::{Packing, Placement};
pub use queue::{LONGEST_QUEUE, Need, deal, simulate, work};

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
    let placement = |&item| Placement { item, devices: 0..0 };
    Packing { containers: bins.iter().map(|bin| bin.iter().map(placement).collect()).collect(), lower_bound }
}
