//! Converts other tools' ranges. A range of floats is written out as a list, because rounding error decides where it
//! ends.

use super::draft::Values;
use super::fields::as_float;
use crate::model::error::{Diagnostic, Diagnostics, Span, grouped};
use crate::model::value::{Value, text};

/// How many floats a range may be written out as.
const MAX_WRITTEN: usize = 100_000;

/// The tool whose arithmetic decides whether a value at the very end is included.
#[derive(Clone, Copy)]
pub enum Arithmetic {
    Numpy,
    Hydra,
}

/// Returns the values from `start` up to but not including `stop`. `numbers` is `[start, stop, step]`, all finite.
pub fn range(
    numbers: &[Value; 3],
    arithmetic: Arithmetic,
    span: &Span,
    diagnostics: &mut Diagnostics,
) -> Result<Values, Diagnostic> {
    let [start, stop, step] = numbers.each_ref().map(as_float);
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
    let value_at = |index: usize| {
        let exact = start + step * index as f64;
        // Zero or a short decimal is preferred, if it differs from the sum only by rounding error.
        let is_close = |candidate: &f64| (candidate - exact).abs() < 1e-9 * step.abs();
        [0.0, rounded(exact)].into_iter().find(is_close).unwrap_or(exact)
    };
    if count > 1 && value_at(count - 1) == stop {
        let stop = text::plain(&numbers[1]);
        let notice = Diagnostic::notice(format!("rounding error made this range include its end, so {stop} is kept"));
        diagnostics.push(notice.at(span));
    }
    Ok(Values::Listed((0..count).map(|index| Value::Float(if index == 0 { start } else { value_at(index) })).collect()))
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

/// Rounds to 12 significant digits, like every float that a sweep computes.
pub fn rounded(number: f64) -> f64 {
    format!("{number:.11e}").parse().unwrap_or(number)
}

/// Returns how many values Hydra's range has, or `None` if there are too many. Hydra adds up Python decimals, which
/// round each sum to 28 digits. Fixed-point numbers with 36 digits reproduce that.
fn decimal_count(numbers: [f64; 3]) -> Option<usize> {
    let largest = numbers.iter().fold(0.0_f64, |largest, number| largest.max(number.abs()));
    let decimals = usize::try_from(35 - libm::log10(largest).floor() as i32).ok()?;
    let [sum, stop, step] = numbers.map(|number| format!("{number:.decimals$}").replace('.', "").parse::<i128>().ok());
    let (mut sum, stop, step) = (sum?, stop?, step.filter(|step| *step != 0)?);
    for count in 0..=MAX_WRITTEN {
        if (stop - sum).signum() != step.signum() {
            return Some(count);
        }
        sum += step;
        // The sum is rounded to 28 digits, with ties going to the even neighbour.
        let unit = 10_i128.pow(sum.unsigned_abs().checked_ilog10().unwrap_or(0).saturating_sub(27));
        let (whole, twice_remainder) = (sum.div_euclid(unit), 2 * sum.rem_euclid(unit));
        sum = (whole + i128::from(twice_remainder > unit || (twice_remainder == unit && whole % 2 != 0))) * unit;
    }
    None
}
