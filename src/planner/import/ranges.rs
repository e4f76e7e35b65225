//! Other tools' ranges. One of floats is written out, because rounding error decides where it ends.

use super::draft::Values;
use super::fields::size;
use crate::model::error::{Diagnostic, Diagnostics, Span, grouped};
use crate::model::value::{Value, text};

const MAX_WRITTEN: usize = 100_000;

/// Whose arithmetic decides whether a value at the very end is included.
#[derive(Clone, Copy)]
pub enum Arithmetic {
    Numpy,
    Hydra,
}

/// `[start, stop, step]`, which are finite numbers, without `stop`.
pub fn range(
    numbers: &[Value; 3],
    arithmetic: Arithmetic,
    span: &Span,
    diagnostics: &mut Diagnostics,
) -> Result<Values, Diagnostic> {
    let [start, stop, step] = numbers.each_ref().map(size);
    if step == 0.0 {
        return Err(Diagnostic::error("the step of a range cannot be 0").at(span).hint("give it a size"));
    }
    if let [Value::Int(start), Value::Int(stop), Value::Int(step)] = *numbers {
        return Ok(integers(start, stop, step));
    }
    let count = match arithmetic {
        Arithmetic::Numpy => Some(((stop - start) / step).ceil() as usize),
        Arithmetic::Hydra => decimal_count([start, stop, step]),
    };
    let Some(count) = count.filter(|count| *count <= MAX_WRITTEN) else {
        let limit = grouped(MAX_WRITTEN as u128);
        let error = Diagnostic::error(format!("this range of floats is too large to write out; the limit is {limit}"));
        return Err(error.at(span).hint("import a shorter one, then replace it with linspace(a, b, n)"));
    };
    let at = |index: usize| {
        let exact = start + step * index as f64;
        [0.0, rounded(exact)].into_iter().find(|tidy| (tidy - exact).abs() < 1e-9 * step.abs()).unwrap_or(exact)
    };
    if count > 1 && at(count - 1) == stop {
        let stop = text::plain(&numbers[1]);
        let notice = Diagnostic::notice(format!("rounding error made this range include its end, so {stop} is kept"));
        diagnostics.push(notice.at(span));
    }
    Ok(Values::Listed((0..count).map(|index| Value::Float(if index == 0 { start } else { at(index) })).collect()))
}

pub fn integers(start: i64, stop: i64, step: i64) -> Values {
    let distance = ((i128::from(stop) - i128::from(start)) * i128::from(step.signum())).max(0) as u128;
    let expression = match (start, step) {
        (0, 1) => format!("range({stop})"),
        (_, 1) => format!("range({start}, {stop})"),
        _ => format!("range({start}, {stop}, {step})"),
    };
    Values::Generated(expression, distance.div_ceil(step.unsigned_abs().into()))
}

/// To 12 significant digits, like every float that a sweep computes.
pub fn rounded(number: f64) -> f64 {
    format!("{number:.11e}").parse().unwrap_or(number)
}

/// Hydra adds up Python decimals, which round each sum to 28 digits. Fixed point with 36 digits follows them.
fn decimal_count(numbers: [f64; 3]) -> Option<usize> {
    let largest = numbers.iter().fold(0.0_f64, |largest, number| largest.max(number.abs()));
    let decimals = usize::try_from(35 - libm::log10(largest).floor() as i32).ok()?;
    let [sum, stop, step] = numbers.map(|number| format!("{number:.decimals$}").replace('.', "").parse::<i128>().ok());
    let (mut sum, stop, step) = (sum?, stop?, step.filter(|step| *step != 0)?);
    (0..=MAX_WRITTEN).find(|_| {
        let is_past = (stop - sum).signum() != step.signum();
        sum += step;
        let unit = 10_i128.pow(sum.unsigned_abs().checked_ilog10().unwrap_or(0).saturating_sub(27));
        let (whole, twice_the_rest) = (sum.div_euclid(unit), 2 * sum.rem_euclid(unit));
        sum = (whole + i128::from(twice_the_rest > unit || (twice_the_rest == unit && whole % 2 != 0))) * unit;
        is_past
    })
}
