//! A random key's values as a search's model sees them: each has a coordinate.

use std::f64::consts::SQRT_2;
use std::sync::Arc;

use itertools::Itertools;

use super::distribution::{Distribution, Law, Step};
use super::values::Values;
use crate::model::value::Value;

pub enum Scale {
    /// A value's coordinate is its quantile.
    Numeric { law: Law, step: Option<Step> },
    /// Numbers that rise or fall. Each has an equal part of 0..=1.
    Sorted(Values),
    /// Values without an order. A value's coordinate is its position.
    Choice(Vec<Value>),
}

impl Scale {
    pub fn of(distribution: &Distribution) -> Self {
        let listed = match distribution {
            Distribution::Numeric { law, step } => return Self::Numeric { law: *law, step: *step },
            Distribution::Even(generated @ Values::Generated(_)) => return Self::Sorted(generated.clone()),
            Distribution::Even(Values::Listed(items)) => items.to_vec(),
            Distribution::Weighted { values, cumulative } => {
                let has_weight = |&at: &usize| cumulative[at] > if at == 0 { 0.0 } else { cumulative[at - 1] };
                (0..values.len()).filter(has_weight).map(|at| values.get(at)).collect()
            }
        };
        if listed.iter().any(|value| value.as_number().is_none_or(f64::is_nan)) {
            return Self::Choice(listed.into_iter().unique_by(|value| format!("{value:?}")).collect());
        }
        let sorted = listed.into_iter().sorted_by(|one, other| number(one).total_cmp(&number(other))).dedup();
        Self::Sorted(Values::Listed(Arc::new(sorted.collect())))
    }

    /// Returns how many choices there are, if they have no order.
    pub fn choices(&self) -> Option<usize> {
        match self {
            Self::Choice(values) => Some(values.len()),
            Self::Numeric { .. } | Self::Sorted(_) => None,
        }
    }

    /// A value from before the range was narrowed lies outside 0..=1. One that has no place at all gets NaN.
    pub fn coordinate(&self, value: &Value) -> f64 {
        let coordinate = match self {
            Self::Choice(values) => values.iter().position(|own| own == value).map_or(f64::NAN, |at| at as f64),
            _ if number(value).is_nan() => f64::NAN,
            Self::Numeric { law, step } => quantile(*law, *step, number(value)),
            Self::Sorted(values) => match position(values, number(value)) {
                Ok(at) => (at as f64 + 0.5) / values.len() as f64,
                Err(between) => between as f64 / values.len() as f64,
            },
        };
        if coordinate.is_finite() { coordinate } else { f64::NAN }
    }

    pub fn value(&self, coordinate: f64) -> Value {
        match self {
            Self::Choice(values) => values[(coordinate as usize).min(values.len() - 1)].clone(),
            Self::Sorted(values) => values.get(((coordinate * values.len() as f64) as usize).min(values.len() - 1)),
            Self::Numeric { law, step } => {
                // The model likes edges, and a normal distribution has its edges at infinity.
                let margin = if matches!(law, Law::Normal(..) | Law::LogNormal(..)) { 1e-3 } else { 1e-15 };
                Distribution::Numeric { law: *law, step: *step }.at(coordinate.clamp(margin, 1.0 - margin))
            }
        }
    }

    /// Returns whether a draw could give this value.
    pub fn contains(&self, value: &Value) -> bool {
        let number = number(value);
        match self {
            Self::Choice(values) => values.contains(value),
            Self::Sorted(values) => position(values, number).is_ok(),
            Self::Numeric { law, step } => {
                let is_within = match *law {
                    Law::Uniform(low, high) | Law::LogUniform(low, high) => (low..=high).contains(&number),
                    Law::Integers(low, high) => matches!(value, Value::Int(whole) if (low..=high).contains(whole)),
                    Law::Normal(..) => number.is_finite(),
                    Law::LogNormal(..) => number.is_finite() && (number > 0.0 || (number == 0.0 && step.is_some())),
                };
                let is_multiple = |step: Step| step.times(libm::rint(number / step.size())).as_number() == Some(number);
                is_within && step.is_none_or(is_multiple)
            }
        }
    }

    /// Returns every value, unless there are more than `most`.
    pub fn all(&self, most: usize) -> Option<Vec<Value>> {
        match self {
            Self::Choice(values) => (values.len() <= most).then(|| values.clone()),
            Self::Sorted(values) => {
                (values.len() <= most).then(|| (0..values.len()).map(|at| values.get(at)).collect())
            }
            Self::Numeric { law, step } => {
                let step = step.or(matches!(law, Law::Integers(..)).then_some(Step::Integer(1)))?;
                let (first, last) = law.multiples(step);
                let multiples = || (0..=(last - first) as usize).map(|at| step.times(first + at as f64)).collect();
                (last - first < most as f64).then(multiples)
            }
        }
    }
}

fn number(value: &Value) -> f64 {
    value.as_number().unwrap_or(f64::NAN)
}

fn quantile(law: Law, step: Option<Step>, number: f64) -> f64 {
    let between = |low: f64, high: f64, number: f64| if low == high { 0.5 } else { (number - low) / (high - low) };
    let normal = |mu: f64, sigma: f64, number: f64| 0.5 * libm::erfc((mu - number) / sigma / SQRT_2);
    match law {
        Law::Uniform(low, high) => between(low, high, number),
        Law::LogUniform(low, high) => between(libm::log(low), libm::log(high), libm::log(number)),
        Law::Normal(mu, sigma) => normal(mu, sigma, number),
        Law::LogNormal(mu, sigma) => normal(mu, sigma, libm::log(number)),
        Law::Integers(..) => {
            let step = step.unwrap_or(Step::Integer(1));
            let (first, last) = law.multiples(step);
            between(first - 0.5, last + 0.5, number / step.size())
        }
    }
}

/// Returns where `wanted` is among numbers that rise or fall, or else where it would belong.
fn position(values: &Values, wanted: f64) -> Result<usize, usize> {
    let at = |position: usize| number(&values.get(position));
    let sign = if at(0) > at(values.len() - 1) { -1.0 } else { 1.0 };
    let (mut low, mut high) = (0, values.len());
    while low < high {
        let middle = low.midpoint(high);
        if sign * at(middle) < sign * wanted {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    if low < values.len() && at(low) == wanted { Ok(low) } else { Err(low) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(items: &[Value]) -> Values {
        Values::Listed(Arc::new(items.to_vec()))
    }

    #[test]
    fn each_drawn_value_is_in_its_scale_and_comes_back_from_its_coordinate() {
        let numeric = |law, step| Distribution::Numeric { law, step };
        for distribution in [
            numeric(Law::Uniform(-1.0, 3.0), None),
            numeric(Law::Uniform(0.0, 1.0), Some(Step::Float(0.1))),
            numeric(Law::LogUniform(1e-5, 0.1), None),
            numeric(Law::LogUniform(8.0, 512.0), Some(Step::Integer(8))),
            numeric(Law::Integers(-3, 4), None),
            numeric(Law::Integers(3, 20), Some(Step::Integer(4))),
            numeric(Law::Normal(2.0, 0.5), None),
            numeric(Law::LogNormal(0.0, 2.0), Some(Step::Float(0.5))),
            Distribution::Even(listed(&[Value::Int(64), Value::Float(0.5), Value::Int(16)])),
            Distribution::Even(listed(&["sgd".into(), Value::Null, Value::Int(1)])),
        ] {
            let scale = Scale::of(&distribution);
            for point in (1..40).map(|part| f64::from(part) / 40.0) {
                let value = distribution.at(point);
                let back = scale.value(scale.coordinate(&value));
                let is_close = (number(&back) - number(&value)).abs() <= 1e-9 * number(&value).abs();
                assert!(back == value || is_close, "{distribution:?}: {value:?} became {back:?}");
                assert!(scale.contains(&value), "{distribution:?}: {value:?}");
                assert!(scale.all(100).is_none_or(|all| all.contains(&value)), "{distribution:?}: {value:?}");
            }
            assert!([0.0, 1.0].iter().all(|edge| scale.contains(&scale.value(*edge))), "{distribution:?}");
        }
    }

    #[test]
    fn a_choice_without_weight_is_never_suggested() {
        let values = listed(&["a".into(), "b".into(), "c".into()]);
        let scale = Scale::of(&Distribution::Weighted { values, cumulative: vec![1.0, 1.0, 3.0] });
        assert_eq!(scale.all(10), Some(vec!["a".into(), "c".into()]));
        assert!(scale.coordinate(&"b".into()).is_nan());
    }
}
