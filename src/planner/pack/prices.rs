//! Prices prove a lower bound on the number of bins. They give each class a value, and limit the value of one bin.

use super::sizes::Sizes;

pub struct Prices {
    pub values: Vec<u64>,
    /// No pattern within the demand has a greater total value than this. It is never 0.
    pub max_bin_value: u64,
}

impl Prices {
    pub fn by_volume(sizes: &Sizes) -> Self {
        Self { values: sizes.units.clone(), max_bin_value: sizes.capacity }
    }

    pub fn bins_needed(&self, demand: &[u64]) -> u64 {
        self.total(demand).div_ceil(self.max_bin_value.into()) as u64
    }

    /// Returns the total value that `bins` bins leave unused when they hold `demand`, or `None` if they are too few.
    pub fn slack(&self, demand: &[u64], bins: u64) -> Option<u128> {
        (u128::from(bins) * u128::from(self.max_bin_value)).checked_sub(self.total(demand))
    }

    /// Returns the bound before it is rounded up. It serves to compare two sets of prices, but is not itself a proof.
    pub fn strength(&self, demand: &[u64]) -> f64 {
        self.total(demand) as f64 / self.max_bin_value as f64
    }

    fn total(&self, demand: &[u64]) -> u128 {
        let terms = self.values.iter().zip(demand);
        terms.map(|(&value, &count)| u128::from(value) * u128::from(count)).sum()
    }
}
