//! Finds the exact fraction that a float stands for, and compares a sum of many fractions with 1.

use itertools::Itertools;

/// A share of a node. It lies in (0, 1], and its denominator is at most 1,000,000,000.
pub type Fraction = num_rational::Ratio<u64>;

const BILLION: u128 = 1_000_000_000;

pub fn as_float(fraction: Fraction) -> f64 {
    *fraction.numer() as f64 / *fraction.denom() as f64
}

/// Returns the simplest ratio within 1e-9 of `x`, or `None` if `x` is not finite or the ratio is not in (0, 1].
pub fn simplest_fraction(x: f64) -> Option<Fraction> {
    // Every float in this range is a whole multiple of 2^-90.
    const SCALE: u128 = 1 << 90;
    if !(x > 1e-9 && x < 2.0) {
        return None;
    }
    let middle = (x * SCALE as f64) as u128 * BILLION;
    let (numer, denom) = simplest_between((middle - SCALE, SCALE * BILLION), (middle + SCALE, SCALE * BILLION));
    (numer <= denom).then(|| Fraction::new(numer as u64, denom as u64))
}

/// Returns the simplest ratio between `low` and `high`, by following their continued fractions until they differ. Each
/// ratio is a numerator and a denominator.
fn simplest_between(low: (u128, u128), high: (u128, u128)) -> (u128, u128) {
    let ceiling = low.0.div_ceil(low.1);
    if ceiling <= high.0 / high.1 {
        return (ceiling, 1);
    }
    let (denom, rest) = simplest_between((high.1, high.0 % high.1), (low.1, low.0 % low.1));
    ((ceiling - 1) * denom + rest, denom)
}

/// Returns whether the sum of `fraction × count` is at most 1, exactly.
///
/// The common denominator can have any number of digits, so this long-divides all the terms side by side.
pub fn sum_is_at_most_one(terms: impl Iterator<Item = (Fraction, u64)>) -> bool {
    const DIGIT_BITS: u32 = 32;
    let mut remainders: Vec<(u128, u128)> = terms
        .map(|(fraction, count)| {
            let numer = u128::from(*fraction.numer()) * u128::from(count);
            (numer, u128::from(*fraction.denom()))
        })
        .collect();
    // A sum that is not 1 differs from it by at least one over the product of the denominators.
    let deciding_bits: u64 =
        remainders.iter().map(|&(_, denom)| denom).unique().map(|denom| u64::from(denom.ilog2() + 1)).sum();
    let mut room: u128 = 1;
    for _ in 0..deciding_bits.div_ceil(DIGIT_BITS.into()) + 3 {
        for (numer, denom) in &mut remainders {
            let Some(left) = room.checked_sub(*numer / *denom) else {
                return false;
            };
            room = left;
            *numer = (*numer % *denom) << DIGIT_BITS;
        }
        remainders.retain(|&(numer, _)| numer > 0);
        if room >= remainders.len() as u128 {
            return true;
        }
        room <<= DIGIT_BITS;
    }
    true
}
