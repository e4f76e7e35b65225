//! Reads the settings of Hydra's Nevergrad sweeper: `optim`, and its own way to describe a space, `parametrization`.

use super::search::Search;
use crate::model::error::{Diagnostic, Diagnostics};
use crate::model::value::Value;
use crate::planner::document::{Content, Node};
use crate::planner::import::draft::Values;
use crate::planner::import::fields::{self, as_float, optional, required};
use crate::planner::import::hydra::dimension::{self, Dimension};
use crate::planner::import::hydra::overrides::Override;
use crate::planner::import::hydra::term::Term;
use crate::planner::import::hydra::tree::{self, SweeperSettings};
use crate::planner::import::ranges::rounded;
use crate::planner::import::search::Method;
use crate::planner::import::spell;

const SCALAR_KEYS: [&str; 6] = ["lower", "upper", "init", "step", "integer", "log"];

/// Returns the keys of `parametrization`, and of `params`, which takes its place from release 1.4.
pub fn read(settings: &mut SweeperSettings, search: &mut Search, diagnostics: &mut Diagnostics) -> Vec<Dimension> {
    search.method = settings.take("optim.optimizer").map_or(Method::Bayes, |optimizer| method(&optimizer, diagnostics));
    let trials = settings.read("optim.budget", fields::positive_integer, diagnostics);
    search.set_trials(trials, "optim.budget", 80, diagnostics);
    search.workers = settings.read("optim.num_workers", fields::positive_integer, diagnostics);
    search.seed = settings.take("optim.seed");
    let maximizes = settings.read("optim.maximize", fields::boolean, diagnostics);
    search.goals = vec![if maximizes == Some(true) { "max" } else { "min" }];
    let mut dimensions =
        dimension::read_each(settings.take("parametrization"), diagnostics, |name, node, diagnostics| {
            match node.content {
                Content::List(_) => Dimension::named(name, node, Values::Listed(dimension::choices(node)?)),
                _ => parameter(name, node, diagnostics),
            }
        });
    dimensions.extend(dimension::read_each(settings.take("params"), diagnostics, parameter));
    dimensions
}

/// Returns the nearest method to an optimizer. Those whose name ends in `Search` choose all their points beforehand.
fn method(optimizer: &Node, diagnostics: &mut Diagnostics) -> Method {
    let name = optimizer.as_str().unwrap_or_default();
    let is_one_shot = |kinds: &[&str]| name.contains("Search") && kinds.iter().any(|kind| name.contains(kind));
    let (method, sampler) = if is_one_shot(&["Random"]) {
        (Method::Random, "random")
    } else if is_one_shot(&["Halton", "Hammersley", "LHS"]) {
        (Method::Sobol, "sobol")
    } else {
        (Method::Bayes, "bayes")
    };
    let notice = Diagnostic::notice(format!("there is no `{name}` here; the nearest sampler is \"{sampler}\""));
    let spread = "its draws spread over the bounds, whereas Nevergrad's gather around `init`";
    diagnostics.push(notice.at(&optimizer.span).maybe_hint((method != Method::Bayes).then_some(spread)));
    method
}

fn parameter(name: &str, node: &Node, diagnostics: &mut Diagnostics) -> Result<Dimension, Diagnostic> {
    match node.content {
        Content::Table(_) => scalar(name, node, diagnostics),
        _ => Dimension::of_override(dimension::parse_param(name, node, diagnostics)?, diagnostics),
    }
}

/// From release 1.4, an override may describe a scalar too, as in `lr={lower:0.1,upper:1}`.
pub fn of_override(item: Override, diagnostics: &mut Diagnostics) -> Result<Dimension, Diagnostic> {
    match &item.term {
        Term::One(value @ Value::Table(table))
            if !table.is_empty() && table.iter().all(|(key, _)| SCALAR_KEYS.contains(&key)) =>
        {
            scalar(&format!("{}{}", item.prefix, item.key), &tree::node_of(value, &item.span), diagnostics)
        }
        _ => Dimension::of_override(item, diagnostics),
    }
}

fn scalar(name: &str, node: &Node, diagnostics: &mut Diagnostics) -> Result<Dimension, Diagnostic> {
    fields::check_keys(node, &SCALAR_KEYS)?;
    let (log, is_integer) = (fields::flag(node, "log")?, fields::flag(node, "integer")?);
    let read = if log { fields::positive } else { fields::number };
    let number = |key| optional(node, key).map(read).transpose().map(|number| number.as_ref().map(as_float));
    let (lower, upper, init) = (number("lower")?, number("upper")?, number("init")?);
    if init.is_some_and(|init| lower.is_some_and(|lower| init < lower) || upper.is_some_and(|upper| init > upper)) {
        let error = Diagnostic::error("`init` lies outside the bounds").at(&required(node, "init")?.span);
        return Err(error.hint("move it between `lower` and `upper`"));
    }
    let typed = |number: f64| if is_integer { Value::Int(libm::rint(number) as i64) } else { Value::Float(number) };
    let (values, bound) = match (lower, upper) {
        (Some(lower), Some(upper)) => {
            if let Some(step) = optional(node, "step") {
                let hint = "it is how far Nevergrad moves in one trial, and does not round the values";
                diagnostics.push(fields::left_out("step", step).hint(hint));
            }
            let (lower, upper) = if is_integer { (lower.ceil(), upper.floor()) } else { (lower, upper) };
            (dimension::interval(&typed(lower), &typed(upper), log, &node.key)?, None)
        }
        _ => {
            let compared =
                |operator: &str, bound: f64| format!("{operator} {}", spell::expression(&Value::Float(bound)));
            let bound = lower.map(|lower| compared(">=", lower)).or(upper.map(|upper| compared("<=", upper)));
            (unbounded(node, init, log, is_integer, diagnostics)?, bound)
        }
    };
    let start = init.zip(node.get("init")).map(|(init, written)| tree::node_of(&typed(init), &written.span));
    Ok(Dimension { start, bound, ..Dimension::named(name, node, values)? })
}

/// Returns the distribution of Nevergrad's first move from `init`, for a scalar that lacks a bound.
fn unbounded(
    node: &Node,
    init: Option<f64>,
    log: bool,
    is_integer: bool,
    diagnostics: &mut Diagnostics,
) -> Result<Values, Diagnostic> {
    let step = optional(node, "step").map(fields::positive).transpose()?.as_ref().map(as_float);
    let (function, mu, sigma) = match init {
        Some(init) if log => ("lognormal", libm::log(init), libm::log(step.unwrap_or(2.0)).abs()),
        None if log => {
            let error = Diagnostic::error("a scalar with `log` needs `init`, or both bounds").at(&node.key);
            return Err(error.hint("add `lower` and `upper`"));
        }
        _ => ("normal", init.unwrap_or(0.0), step.unwrap_or(1.0)),
    };
    let [mu, sigma] = [mu, sigma].map(|number| Value::Float(rounded(number)));
    let warning = Diagnostic::warning("without both bounds, the search stays within a few `step`s of `init`");
    diagnostics
        .push(warning.at(&node.key).hint("Nevergrad could go further; give `lower` and `upper` to search a range"));
    Ok(Values::Distribution(spell::call(function, &[&mu, &sigma], Some(&Value::Int(1)).filter(|_| is_integer))))
}
