//! A proof that so many bins are needed: a value for each class, and the most that a bin can hold.

use super::sizes::Sizes;

pub struct Prices {
    pub values: Vec<u64>,
    /// No pattern within the demand has a greater total value. Never 0.
    pub best_bin: u64,
}

impl Prices {
    pub fn by_volume(sizes: &Sizes) -> Self {
        Self { values: sizes.units.clone(), best_bin: sizes.capacity }
    }

    pub fn bins_needed(&self, demand: &[u64]) -> u64 {
        self.total(demand).div_ceil(self.best_bin.into()) as u64
    }

    /// How far `bins` bins that hold `demand` fall short of the best, in all; `None` if too few.
    pub fn slack(&self, demand: &[u64], bins: u64) -> Option<u128> {
        (u128::from(bins) * u128::from(self.best_bin)).checked_sub(self.total(demand))
    }

    /// The bound before rounding up: good for comparing two proofs, but not one itself.
    pub fn strength(&self, demand: &[u64]) -> f64 {
        self.total(demand) as f64 / self.best_bin as f64
    }

    fn total(&self, demand: &[u64]) -> u128 {
        let terms = self.values.iter().zip(demand);
        terms.map(|(&value, &count)| u128::from(value) * u128::from(count)).sum()
    }
}
