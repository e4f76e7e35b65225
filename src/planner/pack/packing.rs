//! The packer's result.

use std::ops::Range;

/// The devices that one run uses in its container.
#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    /// An index into the items given to `pack`.
    pub item: usize,
    /// The range is empty when the node has no GPUs.
    pub devices: Range<u32>,
}

#[derive(Clone, Debug)]
pub struct Packing {
    /// The containers are sorted by item, within and across them. Each uses the devices `0..k`, with no gaps.
    pub containers: Vec<Vec<Placement>>,
    /// No packing has fewer containers. A packing with this many is optimal.
    pub lower_bound: usize,
}
