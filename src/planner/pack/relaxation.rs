//! The cutting-stock linear program: bin packing with fractional numbers of bins.
//!
//! The simplex method runs in floats, but only as a guide. It uses nothing beyond the four basic
//! operations, which round alike everywhere, and the bound is worked out in integers.

use super::budget::Budget;
use super::knapsack::most_valuable;
use super::prices::Prices;
use super::sizes::{Pattern, Sizes};

/// The integer value of one bin.
const BIN_VALUE: u64 = 1 << 44;
const TOLERANCE: f64 = 1e-9;

pub struct Relaxation {
    /// Patterns that together meet the demand, each with a fractional number of bins.
    pub usage: Vec<(Pattern, f64)>,
    /// These prices prove a bound even if the budget ran out before the optimum.
    pub prices: Prices,
}

/// A pattern in the basis, with its row of the basis inverse.
struct Row {
    pattern: Pattern,
    bins: f64,
    inverse: Vec<f64>,
}

/// Solves the linear program by column generation. It stops early once it has proved that `enough` bins are needed.
pub fn relax(sizes: &Sizes, demand: &[u64], enough: u64, budget: &mut Budget) -> Relaxation {
    let mut basis = one_class_per_bin(sizes, demand);
    let mut prices = Prices::by_volume(sizes);
    while prices.bins_needed(demand) < enough && budget.spend(basis.len() * demand.len()).is_some() {
        let values = class_values(&basis, sizes, demand);
        let Some((pattern, best_value)) = most_valuable(sizes, demand, &values, budget) else {
            break;
        };
        let latest = Prices { values, max_bin_value: best_value.max(1) };
        if latest.strength(demand) > prices.strength(demand) {
            prices = latest;
        }
        let improves = best_value as f64 > BIN_VALUE as f64 * (1.0 + TOLERANCE);
        if !improves || pivot(&mut basis, pattern).is_none() {
            break;
        }
    }
    Relaxation { usage: basis.into_iter().map(|row| (row.pattern, row.bins)).collect(), prices }
}

/// Returns the starting basis, in which each pattern holds items of only one class.
fn one_class_per_bin(sizes: &Sizes, demand: &[u64]) -> Vec<Row> {
    let row = |class: usize| {
        let count = demand[class].min(sizes.capacity / sizes.units[class]);
        let mut inverse = vec![0.0; demand.len()];
        inverse[class] = 1.0 / count as f64;
        Row { pattern: vec![(class, count)], bins: demand[class] as f64 / count as f64, inverse }
    };
    (0..demand.len()).filter(|&class| demand[class] > 0).map(row).collect()
}

/// Returns the dual prices as integers, capped so that no bin's total can overflow.
fn class_values(basis: &[Row], sizes: &Sizes, demand: &[u64]) -> Vec<u64> {
    let value = |class: usize| {
        let price: f64 = basis.iter().map(|row| row.inverse[class]).sum();
        let most_in_a_bin = demand[class].min(sizes.capacity / sizes.units[class]);
        let cap = u64::MAX / demand.len() as u64 / most_in_a_bin.max(1);
        ((price * BIN_VALUE as f64) as u64).min(cap)
    };
    (0..demand.len()).map(value).collect()
}

/// Brings `pattern` into the basis. Returns `None` if rounding errors leave no row for it to replace.
fn pivot(basis: &mut [Row], pattern: Pattern) -> Option<()> {
    let rate = |row: &Row| -> f64 {
        let terms = pattern.iter();
        terms.map(|&(class, n)| row.inverse[class] * n as f64).sum()
    };
    let rates: Vec<f64> = basis.iter().map(rate).collect();
    let (leaving, bins) = (0..basis.len())
        .filter(|&row| rates[row] > TOLERANCE)
        .map(|row| (row, basis[row].bins / rates[row]))
        .reduce(|least, next| if next.1 < least.1 { next } else { least })?;
    let inverse: Vec<f64> = basis[leaving].inverse.iter().map(|x| x / rates[leaving]).collect();
    for (row, rate) in basis.iter_mut().zip(rates) {
        row.bins = (row.bins - rate * bins).max(0.0);
        for (entry, pivot_entry) in row.inverse.iter_mut().zip(&inverse) {
            *entry -= rate * pivot_entry;
        }
    }
    basis[leaving] = Row { pattern, bins, inverse };
    Some(())
}
