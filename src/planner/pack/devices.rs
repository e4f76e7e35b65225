//! Packs for nodes with GPUs: first runs onto devices, then devices into containers.
//!
//! Splitting the problem loses nothing. A shared device fills any free slot of any container, so fewer shared devices
//! never need more containers.

use itertools::Itertools;

use super::arrange::into_bins;
use super::bins::Bins;
use super::fraction::Fraction;
use super::item::Item;
use super::packing::{Packing, Placement};

pub fn pack_onto_devices(items: &[Item], gpus: u32) -> Packing {
    let gpus = u64::from(gpus);
    let (groups, min_devices) = group_by_device(items, gpus);
    let width = |group: &[usize]| devices_needed(&items[group[0]], gpus);
    let blocks: Vec<Item> = groups
        .iter()
        .map(|group| Item {
            fraction: Fraction::new_raw(width(group), gpus),
            seconds: group.iter().filter_map(|&item| items[item].seconds).max(),
        })
        .collect();
    let (containers, block_bound) = into_bins(&blocks);
    drop(blocks);

    // `block_bound` assumes this number of shared devices, though fewer might do. If it exceeds the bound by volume, it
    // is due to the runs with several devices alone, and so holds for every packing.
    let by_volume = |devices: u64| devices.div_ceil(gpus) as usize;
    let lower_bound =
        if block_bound > by_volume(groups.iter().map(width).sum()) { block_bound } else { by_volume(min_devices) };

    let assign_devices = |container: &[usize]| {
        let mut members: Vec<&[usize]> = container.iter().map(|&group| groups.get(group)).collect();
        members.sort_unstable_by_key(|group| group[0]);
        let mut placements = Vec::with_capacity(members.iter().map(|group| group.len()).sum());
        let mut devices = 0..0;
        for group in members {
            devices = devices.end..devices.end + width(group) as u32;
            placements.extend(group.iter().map(|&item| Placement { item, devices: devices.clone() }));
        }
        placements
    };
    Packing { containers: containers.iter().map(assign_devices).collect(), lower_bound }
}

fn devices_needed(item: &Item, gpus: u64) -> u64 {
    (item.fraction.numer() * gpus).div_ceil(*item.fraction.denom())
}

/// Groups the items that use the same devices, in item order. A group is several items that share one device, or one
/// item that has whole devices. Also returns a lower bound on the devices that any packing uses.
fn group_by_device(items: &[Item], gpus: u64) -> (Bins, u64) {
    let (sharing, whole): (Vec<usize>, Vec<usize>) = (0..items.len()).partition(|&item| {
        let (numer, denom) = items[item].fraction.into_raw();
        numer * gpus < denom
    });
    let share_of_device = |&item: &usize| {
        let (numer, denom) = items[item].fraction.into_raw();
        Item { fraction: Fraction::new_raw(numer * gpus, denom), ..items[item] }
    };
    let (shared, min_shared) = into_bins(&sharing.iter().map(share_of_device).collect_vec());
    let whole_devices: u64 = whole.iter().map(|&item| devices_needed(&items[item], gpus)).sum();

    let mut members: Vec<usize> = Vec::new();
    let first_item = |device: &[usize]| device.iter().map(|&at| sharing[at]).min();
    let mut groups = Bins::default();
    let mut whole = whole.into_iter().peekable();
    for device in shared.iter().sorted_by_cached_key(|device| first_item(device)) {
        members.extend(device.iter().map(|&at| sharing[at]));
        members.sort_unstable();
        while let Some(item) = whole.next_if(|&item| item < members[0]) {
            groups.push([item]);
        }
        groups.push(members.drain(..));
    }
    for item in whole {
        groups.push([item]);
    }
    (groups, min_shared as u64 + whole_devices)
}
