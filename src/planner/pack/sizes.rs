//! Scales the distinct fractions, called *classes*, to integers, and decides what fits in a bin.
//!
//! Throughout the packer, a *demand* is the number of items in each class.

use std::collections::BTreeMap;

use super::fraction::{Fraction, sum_is_at_most_one};
use super::item::Item;

/// This limit leaves room to add the loads of two bins without overflow.
const MAX_CAPACITY: u64 = 1 << 62;

/// The contents of one bin, as `(class, count)` pairs.
pub type Pattern = Vec<(usize, u64)>;

/// Bins that all hold the same pattern.
#[derive(Clone)]
pub struct RepeatedPattern {
    pub pattern: Pattern,
    pub bins: u64,
}

pub struct Sizes {
    pub capacity: u64,
    /// The size of each class, largest first. If the common denominator is too large, the sizes are rounded down. Lower
    /// bounds from them still hold, but only [`Sizes::fits`] can say that a bin is not overfull.
    pub units: Vec<u64>,
    fractions: Vec<Fraction>,
    is_rounded: bool,
}

impl Sizes {
    /// Returns the sizes among `items`, and the class of each item.
    pub fn classify(items: &[Item]) -> (Self, Vec<usize>) {
        // The map is keyed by numerator and denominator, because comparing ratios costs divisions.
        let mut classes = BTreeMap::new();
        for item in items {
            classes.insert(item.fraction.into_raw(), 0);
        }
        let mut distinct: Vec<_> = classes.iter_mut().collect();
        distinct.sort_by(|(a, _), (b, _)| (b.0 * a.1).cmp(&(a.0 * b.1)));
        let mut fractions = Vec::with_capacity(distinct.len());
        for (&(numer, denom), class) in distinct {
            *class = fractions.len();
            fractions.push(Fraction::new(numer, denom));
        }
        let class_of = items.iter().map(|item| classes[&item.fraction.into_raw()]).collect();
        (Self::new(fractions), class_of)
    }

    fn new(fractions: Vec<Fraction>) -> Self {
        let common_denominator = fractions.iter().try_fold(1, |common: u64, fraction| {
            let missing_factor = *Fraction::new(common, *fraction.denom()).denom();
            common.checked_mul(missing_factor).filter(|&common| common <= MAX_CAPACITY)
        });
        let capacity = common_denominator.unwrap_or(MAX_CAPACITY);
        let scale = |fraction: &Fraction| {
            let scaled = u128::from(capacity) * u128::from(*fraction.numer());
            (scaled / u128::from(*fraction.denom())) as u64
        };
        Self {
            capacity,
            units: fractions.iter().map(scale).collect(),
            fractions,
            is_rounded: common_denominator.is_none(),
        }
    }

    /// Returns whether the `(class, count)` pairs fit in one bin, by exact arithmetic.
    pub fn fits(&self, contents: impl Iterator<Item = (usize, u64)> + Clone) -> bool {
        let (load, items) = contents
            .clone()
            .fold((0, 0), |(load, items), (class, count)| (load + self.units[class] * count, items + count));
        self.surely_fits(load, items)
            || load <= self.capacity && sum_is_at_most_one(contents.map(|(class, n)| (self.fractions[class], n)))
    }

    /// Returns whether this many items with this total `load` fit, however much each was rounded down.
    pub fn surely_fits(&self, load: u64, items: u64) -> bool {
        let max_rounding = if self.is_rounded { items } else { 0 };
        load + max_rounding <= self.capacity
    }
}

impl RepeatedPattern {
    /// Takes as many bins of `pattern` out of `demand` as it can fill, up to `limit`.
    pub fn take(pattern: Pattern, limit: u64, demand: &mut [u64]) -> Self {
        let bins = pattern.iter().map(|&(class, count)| demand[class] / count).fold(limit, u64::min);
        for &(class, count) in &pattern {
            demand[class] -= count * bins;
        }
        Self { pattern, bins }
    }
}

pub fn bin_count(patterns: &[RepeatedPattern]) -> u64 {
    patterns.iter().map(|repeated| repeated.bins).sum()
}
