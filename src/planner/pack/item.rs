//! The packer's input.

use super::fraction::Fraction;

/// One run, as the packer sees it.
#[derive(Clone, Copy, Debug)]
pub struct Item {
    pub fraction: Fraction,
    /// The expected duration. Runs without one count as the shortest.
    pub seconds: Option<u64>,
}
