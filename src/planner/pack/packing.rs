//! The packer's result.

use std::ops::Range;

/// A run's place in its container.
#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    /// An index into the items given to `pack`.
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
