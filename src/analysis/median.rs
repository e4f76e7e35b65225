//! The median, which both steering and the report take of runs' lengths.

use itertools::Itertools;

/// Of two middle values, returns the lower.
pub fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values = values.collect_vec();
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable_by(middle, f64::total_cmp).1)
}
