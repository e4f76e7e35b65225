//! The functions and filters that expressions can call, with their arguments checked.

use minijinja::value::{Kwargs, Rest};
use minijinja::{Environment, Error, ErrorKind, Value as Jinja};

use super::convert::{from_jinja, to_jinja};
use super::distribution::{Distribution, Law, Step};
use super::progression::Progression;
use super::values::Values;
use crate::model::value::{Value, text};

const SIGNATURES: [&str; 9] = [
    "range(start, stop, step), with integers; linspace(a, b, n) gives floats",
    "linspace(a, b, n)",
    "logspace(a, b, n), where a and b are values, not exponents",
    "loguniform(a, b, step=), where a and b are values, not exponents",
    "uniform(a, b, step=)",
    "randint(a, b, step=)",
    "lognormal(mu, sigma, step=)",
    "normal(mu, sigma, step=)",
    "choice([a, b], weights=[1, 3])",
];

/// Returns a hint with the signature of a function that `expression` calls, or else a general one.
pub fn usage_hint(expression: &str) -> String {
    let is_called =
        |signature: &&str| signature.split_inclusive('(').next().is_some_and(|call| expression.contains(call));
    match SIGNATURES.into_iter().find(is_called) {
        Some(signature) => format!("the form is {signature}"),
        None => "check the types and values of the keys that it uses; ~ joins text".to_owned(),
    }
}

pub fn add_filters(environment: &mut Environment<'_>) {
    environment.add_filter("slug", |value: &Jinja| Ok(text::slug(&text::plain(&from_jinja(value)?))));
    environment.add_filter("log", log);
}

pub fn add_functions(environment: &mut Environment<'_>) {
    for unwanted in ["debug", "namespace"] {
        environment.remove_global(unwanted);
    }
    // The built-in `tojson` spells floats in a way that PyYAML misreads.
    environment.add_filter("tojson", |value: &Jinja| from_jinja(value).map(|value| text::json(&value)));
    environment.add_function("range", |first: &Jinja, second: Option<&Jinja>, step: Option<&Jinja>| {
        range(first, second, step).map(Jinja::from_object)
    });
    environment.add_function("linspace", |first: &Jinja, last: &Jinja, count: &Jinja| {
        let (first, last) = (number(first)?, number(last)?);
        length(count).map(|count| Jinja::from_object(Progression::Linear { first, last, count }))
    });
    environment.add_function("logspace", |first: &Jinja, last: &Jinja, count: &Jinja| {
        let (first, last) = (positive(first, "a bound")?, positive(last, "a bound")?);
        length(count).map(|count| Jinja::from_object(Progression::Geometric { first, last, count }))
    });

    // Each is a filter too, because a config key such as `exp` hides the function of its name.
    for (name, function) in [("sqrt", libm::sqrt as fn(f64) -> f64), ("exp", libm::exp)] {
        let checked = move |x: &Jinja| finite(name, function(number(x)?));
        environment.add_function(name, checked);
        environment.add_filter(name, checked);
    }
    for (name, round) in [("floor", f64::floor as fn(f64) -> f64), ("ceil", f64::ceil)] {
        environment.add_function(name, move |x: &Jinja| round_to_integer(x, round));
        environment.add_filter(name, move |x: &Jinja| round_to_integer(x, round));
    }
    environment.add_function("log", log);
    environment.add_function("min", |values: Rest<Jinja>| extreme(&values, |candidate, best| candidate < best));
    environment.add_function("max", |values: Rest<Jinja>| extreme(&values, |candidate, best| candidate > best));

    environment.add_function("uniform", |low: &Jinja, high: &Jinja, options: Kwargs| {
        let (low, high) = ordered(number(low)?, number(high)?)?;
        numeric_distribution(Law::Uniform(low, high), &options)
    });
    environment.add_function("loguniform", |low: &Jinja, high: &Jinja, options: Kwargs| {
        let (low, high) = ordered(positive(low, "a bound")?, positive(high, "a bound")?)?;
        numeric_distribution(Law::LogUniform(low, high), &options)
    });
    environment.add_function("randint", |low: &Jinja, high: &Jinja, options: Kwargs| {
        let (low, high) = ordered(integer(low)?, integer(high)?)?;
        numeric_distribution(Law::Integers(low, high), &options)
    });
    environment.add_function("normal", |mu: &Jinja, sigma: &Jinja, options: Kwargs| {
        numeric_distribution(Law::Normal(number(mu)?, positive(sigma, "sigma")?), &options)
    });
    environment.add_function("lognormal", |mu: &Jinja, sigma: &Jinja, options: Kwargs| {
        numeric_distribution(Law::LogNormal(number(mu)?, positive(sigma, "sigma")?), &options)
    });
    environment.add_function("choice", choice);
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, message.into())
}

fn number(value: &Jinja) -> Result<f64, Error> {
    let value = from_jinja(value)?;
    let number = value.as_number().filter(|number| number.is_finite());
    number.ok_or_else(|| invalid(format!("expected a finite number, found {}", text::json(&value))))
}

fn positive(value: &Jinja, what: &str) -> Result<f64, Error> {
    let number = number(value)?;
    if number > 0.0 { Ok(number) } else { Err(invalid(format!("{what} must be above 0, not {value}"))) }
}

fn integer(value: &Jinja) -> Result<i64, Error> {
    match from_jinja(value)? {
        Value::Int(number) => Ok(number),
        other => Err(invalid(format!("expected an integer, found {}", text::json(&other)))),
    }
}

fn length(value: &Jinja) -> Result<usize, Error> {
    usize::try_from(integer(value)?).map_err(|_| invalid(format!("a list cannot have {value} values")))
}

fn ordered<T: PartialOrd + std::fmt::Display>(low: T, high: T) -> Result<(T, T), Error> {
    if low <= high {
        Ok((low, high))
    } else {
        Err(invalid(format!("the lower bound {low} is above the upper bound {high}")))
    }
}

fn finite(function: &str, result: f64) -> Result<f64, Error> {
    if result.is_finite() {
        Ok(result)
    } else {
        Err(invalid(format!("{function} has no finite result for this value")))
    }
}

fn log(x: &Jinja, base: Option<&Jinja>) -> Result<f64, Error> {
    let x = number(x)?;
    let result = match base.map(number).transpose()? {
        None => libm::log(x),
        Some(2.0) => libm::log2(x),
        Some(10.0) => libm::log10(x),
        Some(base) => {
            let quotient = libm::log(x) / libm::log(base);
            // For an exact power the quotient can be off in its last digit, which `ceil` would turn into an error of 1.
            if quotient.is_finite() && libm::pow(base, quotient.round()) == x { quotient.round() } else { quotient }
        }
    };
    finite("log", result)
}

fn round_to_integer(x: &Jinja, round: fn(f64) -> f64) -> Result<i64, Error> {
    if x.is_integer() {
        return integer(x);
    }
    i64::try_from(round(number(x)?) as i128).map_err(|_| invalid(format!("{x} does not fit in 64 bits")))
}

/// Implements `min` and `max`, which take several numbers or one list. The result keeps its type.
fn extreme(arguments: &[Jinja], beats: fn(f64, f64) -> bool) -> Result<Jinja, Error> {
    let mut values: Vec<Value> = arguments.iter().map(from_jinja).collect::<Result<_, _>>()?;
    if let [Value::List(items)] = &values[..] {
        values = items.to_vec();
    }
    let mut best: Option<(f64, &Value)> = None;
    for value in &values {
        let candidate =
            value.as_number().ok_or_else(|| invalid(format!("expected a number, found {}", value.kind())))?;
        if best.is_none_or(|(best, _)| beats(candidate, best)) {
            best = Some((candidate, value));
        }
    }
    best.map(|(_, value)| to_jinja(value)).ok_or_else(|| invalid("there are no numbers to choose from"))
}

fn range(first: &Jinja, second: Option<&Jinja>, step: Option<&Jinja>) -> Result<Progression, Error> {
    let (start, stop) = match second {
        Some(stop) => (integer(first)?, integer(stop)?),
        None => (0, integer(first)?),
    };
    let step = step.map_or(Ok(1), integer)?;
    if step == 0 {
        return Err(invalid("the step of a range cannot be 0"));
    }
    let distance = ((i128::from(stop) - i128::from(start)) * i128::from(step.signum())).max(0) as u128;
    let count = isize::try_from(distance.div_ceil(step.unsigned_abs().into()))
        .map_err(|_| invalid("this range is too long"))?;
    Ok(Progression::Integers { start, step, count: count as usize })
}

fn numeric_distribution(law: Law, options: &Kwargs) -> Result<Jinja, Error> {
    let step = match options.get::<Option<&Jinja>>("step")? {
        None => None,
        Some(step) => {
            let size = positive(step, "step")?;
            Some(if step.is_integer() || matches!(law, Law::Integers(..)) {
                Step::Integer(integer(step)?)
            } else {
                Step::Float(size)
            })
        }
    };
    options.assert_all_used()?;
    if let Some(step) = step {
        let (first, last) = law.multiples(step);
        if first > last {
            return Err(invalid("no multiple of the step lies between the bounds"));
        }
    }
    Ok(Jinja::from_object(Distribution::Numeric { law, step }))
}

fn choice(values: &Jinja, options: Kwargs) -> Result<Jinja, Error> {
    let list = |value: &Jinja| match from_jinja(value)? {
        Value::List(items) if !items.is_empty() => Ok(items),
        _ => Err(invalid(format!("expected a list with something in it, found {value}"))),
    };
    let values = Values::Listed(list(values)?);
    let weights = options.get::<Option<&Jinja>>("weights")?.map(list).transpose()?;
    options.assert_all_used()?;
    let Some(weights) = weights else { return Ok(Jinja::from_object(Distribution::Even(values))) };
    if weights.len() != values.len() {
        return Err(invalid(format!("there are {} values but {} weights", values.len(), weights.len())));
    }
    let (mut cumulative, mut sum) = (Vec::new(), 0.0);
    for weight in weights.iter() {
        sum += weight
            .as_number()
            .filter(|weight| *weight >= 0.0)
            .ok_or_else(|| invalid("a weight must be a number, 0 or more"))?;
        cumulative.push(sum);
    }
    if !(sum > 0.0 && sum.is_finite()) {
        return Err(invalid("the weights must add up to a finite number above 0"));
    }
    Ok(Jinja::from_object(Distribution::Weighted { values, cumulative }))
}
