//! Reads W&B's `parameters`: constants, lists and distributions, each as a grid or a random search understands it.

use indexmap::IndexMap;
use itertools::Itertools;

use crate::model::error::{Diagnostic, Diagnostics};
use crate::model::value::{Value, text};
use crate::planner::document::Node;
use crate::planner::import::draft::{Parameter, Values, Variation};
use crate::planner::import::fields::{self, as_float, optional, required};
use crate::planner::import::ranges::{self, Arithmetic, rounded};
use crate::planner::import::spell;

/// Each distribution, with the keys that it takes.
const DISTRIBUTIONS: [(&str, &[&str]); 16] = [
    ("constant", &["value"]),
    ("categorical", &["values"]),
    ("categorical_w_probabilities", &["values", "probabilities"]),
    ("int_uniform", &["min", "max"]),
    ("uniform", &["min", "max"]),
    ("q_uniform", &["min", "max", "q"]),
    ("log_uniform", &["min", "max"]),
    ("q_log_uniform", &["min", "max", "q"]),
    ("log_uniform_values", &["min", "max"]),
    ("q_log_uniform_values", &["min", "max", "q"]),
    ("inv_log_uniform", &["min", "max"]),
    ("inv_log_uniform_values", &["min", "max"]),
    ("normal", &["mu", "sigma"]),
    ("q_normal", &["mu", "sigma", "q"]),
    ("log_normal", &["mu", "sigma"]),
    ("q_log_normal", &["mu", "sigma", "q"]),
];

/// Reads a table of parameters, whose keys get `prefix`. A grid's keys are sorted by name, which decides the order of
/// its runs.
pub fn read_all(
    parameters: &Node,
    prefix: &str,
    variation: &Variation,
    diagnostics: &mut Diagnostics,
) -> Vec<Parameter> {
    let mut entries = diagnostics.keep(fields::table(parameters)).into_iter().flatten().collect_vec();
    if *variation == Variation::Grid {
        entries.sort_by_key(|(name, _)| *name);
    }
    let mut all = Vec::new();
    for (name, node) in entries {
        let read = read(&format!("{prefix}{name}"), node, variation, diagnostics);
        all.extend(diagnostics.keep(read).into_iter().flatten());
    }
    all
}

fn read(
    key: &str,
    node: &Node,
    variation: &Variation,
    diagnostics: &mut Diagnostics,
) -> Result<Vec<Parameter>, Diagnostic> {
    if node.entries().is_none() {
        let error = Diagnostic::error(format!("`{key}` needs a table, and this is {}", node.kind())).at(&node.span);
        return Err(error.hint("write `value: …`, `values: […]`, or `min` and `max` beneath it"));
    }
    if let Some(nested) = node.get("parameters") {
        fields::check_keys(node, &["parameters"])?;
        return Ok(read_all(nested, &format!("{key}."), variation, diagnostics));
    }
    let distribution = distribution(node)?;
    let values = match (distribution, variation) {
        ("constant", _) => {
            // A constant may be null, which `required` would refuse.
            let value = match node.get("value") {
                Some(value) => value,
                None => required(node, "value")?,
            };
            return Ok(Parameter::fixed(key, &node.key, &value.to_value()));
        }
        (_, Variation::Grid) => grid_values(distribution, node, diagnostics)?,
        _ => random_values(distribution, node, diagnostics)?,
    };
    Ok(vec![Parameter { key: key.to_owned(), span: node.key.clone(), variation: variation.clone(), values }])
}

/// Returns the parameter's distribution, named or implied by its keys, and checks that it has no other keys.
fn distribution(node: &Node) -> Result<&'static str, Diagnostic> {
    let has = |key: &str| node.get(key).is_some();
    let name = match optional(node, "distribution").map(|named| named.as_str().unwrap_or_default()) {
        None | Some("categorical") if has("probabilities") => "categorical_w_probabilities",
        Some(name) => name,
        None if has("values") => "categorical",
        None if has("value") => "constant",
        None if has("min") || has("max") => match fields::bounds(node)? {
            (Value::Int(_), Value::Int(_)) => "int_uniform",
            _ => "uniform",
        },
        None => {
            fields::check_keys(node, &["value", "values", "min", "max", "distribution", "parameters"])?;
            return Err(Diagnostic::error("this parameter has no values").at(&node.key).hint("add `values: […]`"));
        }
    };
    let Some((name, keys)) = DISTRIBUTIONS.into_iter().find(|(known, _)| *known == name) else {
        let named = required(node, "distribution")?;
        return Err(match name {
            "beta" | "q_beta" => Diagnostic::error("a sweep file has no beta distribution")
                .at(&named.span)
                .hint("use uniform or normal, or list `values` with `probabilities`"),
            _ => fields::unknown_choice(named, "a distribution", DISTRIBUTIONS.map(|(name, _)| name)),
        });
    };
    fields::check_keys(node, &[keys, &["distribution"]].concat()).map(|()| name)
}

fn integer_bounds(node: &Node) -> Result<(i64, i64), Diagnostic> {
    fields::bounds(node)?;
    Ok((fields::integer(required(node, "min")?)?, fields::integer(required(node, "max")?)?))
}

/// Reads `q`, the step that values are rounded to. It is 1 unless given.
fn read_step(node: &Node) -> Result<Value, Diagnostic> {
    optional(node, "q").map_or(Ok(Value::Float(1.0)), fields::positive)
}

fn grid_values(distribution: &str, node: &Node, diagnostics: &mut Diagnostics) -> Result<Values, Diagnostic> {
    match distribution {
        "categorical" => {
            // W&B counts 1 and 1.0 as one value, at the position of the first and with the type of the last.
            let identity = |value: &Value| match *value {
                Value::Float(number) if number.fract() == 0.0 => format!("{:.0}", number + 0.0),
                _ => text::json(value),
            };
            let values = fields::values(required(node, "values")?)?.into_iter().map(|value| (identity(&value), value));
            Ok(Values::Listed(values.collect::<IndexMap<_, _>>().into_values().collect()))
        }
        "int_uniform" => integer_bounds(node).map(|(min, max)| ranges::integers(min, max.saturating_add(1), 1)),
        "q_uniform" => {
            let (min, max) = fields::bounds(node)?;
            ranges::range(&[min, max, read_step(node)?], Arithmetic::Numpy, &node.key, diagnostics)
        }
        _ => Err(Diagnostic::error(format!("a grid cannot hold `{distribution}`, in W&B or here"))
            .at(&node.key)
            .hint("give plain `values`, or use `method: random`")),
    }
}

fn random_values(distribution: &str, node: &Node, diagnostics: &mut Diagnostics) -> Result<Values, Diagnostic> {
    let step = if distribution.starts_with("q_") { Some(read_step(node)?) } else { None };
    let unquantized = distribution.trim_start_matches("q_");
    let (function, (first, second)) = match unquantized {
        "categorical" => return Ok(Values::Listed(fields::values(required(node, "values")?)?)),
        "categorical_w_probabilities" => return weighted(node),
        "int_uniform" => ("randint", integer_bounds(node).map(|(min, max)| (Value::Int(min), Value::Int(max)))?),
        "uniform" => ("uniform", fields::bounds(node)?),
        "log_uniform" | "inv_log_uniform" => ("loguniform", from_exponents(distribution, node, diagnostics)?),
        "normal" | "log_normal" => {
            let mu = optional(node, "mu").map_or(Ok(Value::Int(0)), fields::number)?;
            let sigma = optional(node, "sigma").map_or(Ok(Value::Int(1)), fields::positive)?;
            (if unquantized == "normal" { "normal" } else { "lognormal" }, (mu, sigma))
        }
        _ => ("loguniform", fields::positive(required(node, "min")?).and_then(|_| fields::bounds(node))?),
    };
    if let Some(step) = &step
        && function.ends_with("uniform")
    {
        compare_rounding(as_float(&first), as_float(&second), as_float(step), node, diagnostics)?;
    }
    Ok(Values::Distribution(spell::call(function, &[&first, &second], step.as_ref())))
}

fn weighted(node: &Node) -> Result<Values, Diagnostic> {
    let (values, probabilities) = (fields::values(required(node, "values")?)?, required(node, "probabilities")?);
    let weights: Vec<Value> = fields::list(probabilities)?.iter().map(fields::number).try_collect()?;
    let sum: f64 = weights.iter().map(as_float).sum();
    if weights.len() != values.len() || (sum - 1.0).abs() > 1e-6 || weights.iter().any(|weight| as_float(weight) < 0.0)
    {
        let error = Diagnostic::error("these probabilities do not fit `values`").at(&probabilities.span);
        return Err(error.hint("give one for each value, none below 0, that add up to 1"));
    }
    Ok(Values::Weighted(values, weights))
}

/// Returns the bounds as values, for the distributions whose `min` and `max` are natural logarithms.
fn from_exponents(name: &str, node: &Node, diagnostics: &mut Diagnostics) -> Result<(Value, Value), Diagnostic> {
    let (min, max) = fields::bounds(node).map(|(min, max)| (as_float(&min), as_float(&max)))?;
    let exponents = if name.starts_with("inv_") { [-max, -min] } else { [min, max] };
    let [low, high] = exponents.map(|exponent| rounded(libm::exp(exponent)));
    let hint = format!("if they are meant as values, import it with `distribution: {name}_values`");
    if !(low.is_normal() && high.is_normal()) {
        let error = Diagnostic::error(format!("the bounds of `{name}` are exponents, and these overflow a float"));
        return Err(error.at(&node.key).hint(hint));
    }
    if 0.0 < min && min < max && max <= 1.0 {
        let message = format!("the bounds of `{name}` are exponents, so this draws from {low:.4} to {high:.4}");
        diagnostics.push(Diagnostic::warning(message).at(&node.key).hint(hint));
    }
    Ok((Value::Float(low), Value::Float(high)))
}

/// Warns of the values that only W&B would draw. W&B rounds to the nearest multiple of `q` even if that lies outside
/// the bounds, whereas `step=` stays within them.
fn compare_rounding(low: f64, high: f64, q: f64, node: &Node, diagnostics: &mut Diagnostics) -> Result<(), Diagnostic> {
    let (low, high) = (rounded(low / q), rounded(high / q));
    if low.ceil() > high.floor() {
        let error = Diagnostic::error("no multiple of `q` lies between `min` and `max`").at(&node.key);
        return Err(error.hint("make `q` smaller; it is 1 unless given"));
    }
    let mut steps_outside = Vec::new();
    if low.ceil() - low > 0.5 {
        steps_outside.push(low.floor());
    }
    if high - high.floor() > 0.5 {
        steps_outside.push(high.ceil());
    }
    if !steps_outside.is_empty() {
        // Adding zero turns -0.0 into 0.0.
        let outside = steps_outside.iter().map(|steps| rounded(steps * q) + 0.0).join(" and ");
        let warning = Diagnostic::warning(format!("W&B also draws {outside}, but `step=` stays within the bounds"));
        diagnostics.push(warning.at(&node.key).hint("widen the bounds if you want that"));
    }
    Ok(())
}
