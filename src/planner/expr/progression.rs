//! The lists that `range`, `linspace` and `logspace` give, whose items are computed on demand.

use crate::model::value::Value;

#[derive(Clone, Debug)]
pub enum Progression {
    Integers { start: i64, step: i64, count: usize },
    Linear { first: f64, last: f64, count: usize },
    Geometric { first: f64, last: f64, count: usize },
}

impl Progression {
    pub fn len(&self) -> usize {
        let (Self::Integers { count, .. } | Self::Linear { count, .. } | Self::Geometric { count, .. }) = self;
        *count
    }

    pub fn get(&self, index: usize) -> Value {
        let position = index as f64 / (self.len().max(2) - 1) as f64;
        Value::Float(match *self {
            Self::Integers { start, step, .. } => {
                return Value::Int((i128::from(start) + i128::from(step) * index as i128) as i64);
            }
            Self::Linear { first, .. } | Self::Geometric { first, .. } if index == 0 => first,
            Self::Linear { last, count, .. } | Self::Geometric { last, count, .. } if index + 1 == count => last,
            Self::Linear { first, last, .. } => {
                let value = first * (1.0 - position) + last * position;
                // When the two terms cancel, only rounding error is left, so the value is 0.
                if value.abs() < 1e-14 * first.abs().min(last.abs()) { 0.0 } else { round_off(value) }
            }
            Self::Geometric { first, last, .. } => {
                round_off(libm::exp2(libm::log2(first) * (1.0 - position) + libm::log2(last) * position))
            }
        })
    }
}

/// Rounds to 12 significant digits, or to a power of two if one is that close.
pub fn round_off(number: f64) -> f64 {
    let power_of_two = libm::exp2(libm::round(libm::log2(number.abs()))).copysign(number);
    if (number / power_of_two - 1.0).abs() < 1e-12 {
        return power_of_two;
    }
    format!("{number:.11e}").parse().unwrap_or(number)
}
