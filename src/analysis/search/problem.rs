//! All that a suggestion depends on.

use super::checks::Checks;
use super::trial::Trial;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dimension {
    /// Its coordinate is the quantile in 0..=1 of its distribution: numbers, integers and lists of numbers.
    Ordered,
    /// One of this many unordered choices. Its coordinate is the index.
    Choice(usize),
}

#[derive(Clone, Copy, Debug)]
pub struct Problem<'a> {
    pub dimensions: &'a [Dimension],
    /// The oldest comes first.
    pub trials: &'a [Trial],
    /// It is `None` without early stopping.
    pub checks: Option<&'a Checks>,
    /// The user's base config, if it lies in the space. Its NaN coordinates are unknown.
    pub base: Option<&'a [f64]>,
    pub seed: u64,
}

impl Problem<'_> {
    /// Returns the shares at which runs are judged.
    pub(super) fn shares(&self) -> &[f64] {
        self.checks.map_or(&[], |checks| &checks.shares)
    }
}
