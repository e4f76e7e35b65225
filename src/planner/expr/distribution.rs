//! A distribution is a function from a point in (0, 1) to a value, so that it works with every sampler.
//!
//! Draws are part of run ids. They use only basic arithmetic and `libm`, which give the same results everywhere.

use std::f64::consts::{PI, SQRT_2};

use super::progression::round_off;
use super::values::Values;
use crate::model::value::Value;

#[derive(Clone, Debug)]
pub enum Distribution {
    Numeric {
        law: Law,
        step: Option<Step>,
    },
    /// A choice among equally likely values.
    Even(Values),
    /// A weighted choice. `cumulative` holds the running totals of the weights.
    Weighted {
        values: Values,
        cumulative: Vec<f64>,
    },
}

/// A numeric distribution before any rounding to a step. It holds its two bounds, or mu and sigma.
#[derive(Clone, Copy, Debug)]
pub enum Law {
    Uniform(f64, f64),
    LogUniform(f64, f64),
    Integers(i64, i64),
    Normal(f64, f64),
    LogNormal(f64, f64),
}

/// The number that every draw is a multiple of. Its type is the type of the draws.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    Integer(i64),
    Float(f64),
}

impl Step {
    pub fn size(self) -> f64 {
        match self {
            Self::Integer(size) => size as f64,
            Self::Float(size) => size,
        }
    }

    pub(super) fn times(self, steps: f64) -> Value {
        // Adding zero turns -0.0, which would make a run of its own, into 0.0.
        let steps = steps + 0.0;
        match self {
            Self::Integer(size) => Value::Int((steps as i64).saturating_mul(size)),
            Self::Float(size) => Value::Float(round_off(steps * size)),
        }
    }
}

impl Law {
    /// Returns the first and last multiple of `step` within the bounds, each as a number of steps.
    pub fn multiples(self, step: Step) -> (f64, f64) {
        let (low, high) = match self {
            Self::Uniform(low, high) | Self::LogUniform(low, high) => (low, high),
            Self::Integers(low, high) => (low as f64, high as f64),
            Self::Normal(..) | Self::LogNormal(..) => return (f64::NEG_INFINITY, f64::INFINITY),
        };
        (round_off(low / step.size()).ceil(), round_off(high / step.size()).floor())
    }

    fn at(self, point: f64) -> Value {
        let between = |low: f64, high: f64| low * (1.0 - point) + high * point;
        Value::Float(match self {
            Self::Integers(low, high) => return Value::Int(pick_between(point, low, high)),
            Self::Uniform(low, high) => round_off(between(low, high)).clamp(low, high),
            Self::LogUniform(low, high) => {
                round_off(libm::exp(between(libm::log(low), libm::log(high)))).clamp(low, high)
            }
            Self::Normal(mu, sigma) => round_off(mu + sigma * standard_normal(point)),
            Self::LogNormal(mu, sigma) => round_off(libm::exp(mu + sigma * standard_normal(point))),
        })
    }
}

impl Distribution {
    /// Returns the value at the quantile `point`, which lies in (0, 1).
    pub fn at(&self, point: f64) -> Value {
        match self {
            Self::Even(values) => values.get(pick(point, values.len() as u128) as usize),
            Self::Weighted { values, cumulative } => {
                let threshold = point * cumulative[cumulative.len() - 1];
                values.get(cumulative.partition_point(|&sum| sum < threshold).min(values.len() - 1))
            }
            Self::Numeric { law, step: None } => law.at(point),
            // Rounding whole numbers would favour some multiples: with a step of 2, every other draw is a tie.
            Self::Numeric { law: Law::Integers(low, high), step: Some(Step::Integer(size)) } => {
                let first = low.div_euclid(*size) + i64::from(low.rem_euclid(*size) > 0);
                Value::Int(pick_between(point, first, high.div_euclid(*size).max(first)).saturating_mul(*size))
            }
            Self::Numeric { law, step: Some(step) } => {
                let (first, last) = law.multiples(*step);
                let drawn = law.at(point).as_number().unwrap_or_default();
                step.times(libm::rint(drawn / step.size()).clamp(first, last))
            }
        }
    }
}

/// Maps `point` to one of `count` equally likely indices.
fn pick(point: f64, count: u128) -> u128 {
    ((point * (1_u64 << 53) as f64) as u128 * count) >> 53
}

/// Maps `point` to an integer from `low` to `high`, both included.
fn pick_between(point: f64, low: i64, high: i64) -> i64 {
    let count = (i128::from(high) - i128::from(low) + 1) as u128;
    (i128::from(low) + pick(point, count) as i128) as i64
}

/// Returns the standard normal quantile, by Newton's method on the logarithm of the lower tail. That function is
/// concave, so from this start the steps close in from one side, and eight of them are plenty.
fn standard_normal(point: f64) -> f64 {
    let tail = libm::log(point.min(1.0 - point));
    let mut z = -libm::sqrt(-2.0 * tail);
    for _ in 0..8 {
        let below = 0.5 * libm::erfc(-z / SQRT_2);
        let density = libm::exp(-0.5 * z * z) / libm::sqrt(2.0 * PI);
        z -= (libm::log(below) - tail) * below / density;
    }
    if point > 0.5 { -z } else { z }
}
