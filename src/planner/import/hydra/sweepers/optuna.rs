//! Reads the settings of Hydra's Optuna sweeper, and its older way to describe a space, `search_space`.

use itertools::Itertools;

use super::search::Search;
use crate::model::error::{Diagnostic, Diagnostics, Span};
use crate::model::value::Value;
use crate::planner::document::Node;
use crate::planner::import::draft::Values;
use crate::planner::import::fields::{self, as_float, optional, required};
use crate::planner::import::hydra::dimension::{self, Dimension};
use crate::planner::import::hydra::overrides::Override;
use crate::planner::import::hydra::term::Term;
use crate::planner::import::hydra::tree::SweeperSettings;
use crate::planner::import::ranges::{self, rounded};
use crate::planner::import::search::Method;
use crate::planner::import::spell;

/// `sampler` is the option of the group `hydra/sweeper/sampler`. Returns the keys of `search_space`.
pub fn read(
    settings: &mut SweeperSettings,
    sampler: Option<&Node>,
    search: &mut Search,
    diagnostics: &mut Diagnostics,
) -> Vec<Dimension> {
    let class = settings.take("sampler._target_");
    settings.take("sampler._partial_");
    search.method = class.as_ref().or(sampler).map_or(Method::Bayes, |sampler| method(sampler, diagnostics));
    let trials = settings.read("n_trials", fields::positive_integer, diagnostics);
    search.set_trials(trials, "n_trials", 20, diagnostics);
    search.workers = settings.read("n_jobs", fields::positive_integer, diagnostics);
    search.seed = settings.take("sampler.seed");
    search.name = settings.take("study_name");
    search.goals = settings.read("direction", goals, diagnostics).unwrap_or_else(|| vec!["min"]);
    if let Some(custom) = settings.take("custom_search_space") {
        let error = Diagnostic::error("this function makes part of the space in code, which cannot be imported");
        let hint = "import with ~hydra.sweeper.custom_search_space, then add its keys to [random] or [derived]";
        diagnostics.push(error.at(&custom.span).hint(hint));
    }
    let space = settings.take("search_space");
    if let Some(space) = space.as_ref().filter(|_| settings.has("params")) {
        diagnostics.push(fields::left_out("search_space", space).hint("the sweeper too ignores it beside `params`"));
        return Vec::new();
    }
    dimension::read_each(space, diagnostics, |name, node, diagnostics| {
        Dimension::named(name, node, distribution(node, search.method, diagnostics)?)
    })
}

/// Returns the nearest method to a sampler, which is named by its class or by its option.
fn method(sampler: &Node, diagnostics: &mut Diagnostics) -> Method {
    let name = sampler.as_str().unwrap_or_default().rsplit('.').next().unwrap_or_default();
    match name.to_lowercase().trim_end_matches("sampler") {
        "random" => Method::Random,
        "qmc" => Method::Sobol,
        "grid" | "bruteforce" => Method::Grid,
        "tpe" | "motpe" | "gp" => Method::Bayes,
        _ => {
            let warning = Diagnostic::warning(format!("there is no `{name}` here, so the search is Bayesian"));
            diagnostics.push(warning.at(&sampler.span).hint("`sampler` may also be \"random\" or \"sobol\""));
            Method::Bayes
        }
    }
}

fn goals(direction: &Node) -> Result<Vec<&'static str>, Diagnostic> {
    let goals: Vec<_> = direction.one_or_many().iter().map(fields::goal).try_collect()?;
    if goals.is_empty() {
        return Err(Diagnostic::error("this list has no direction").at(&direction.span).hint("write minimize"));
    }
    Ok(goals)
}

/// Reads an entry of `search_space`.
fn distribution(node: &Node, method: Method, diagnostics: &mut Diagnostics) -> Result<Values, Diagnostic> {
    fields::check_keys(node, &["type", "choices", "low", "high", "log", "step"])?;
    let kind = required(node, "type")?;
    let number: fn(&Node) -> Result<Value, Diagnostic> = match kind.as_str() {
        Some("categorical") => return dimension::choices(required(node, "choices")?).map(Values::Listed),
        Some("int") => |node| fields::integer(node).map(Value::Int),
        Some("float") => |node| Ok(Value::Float(as_float(&fields::number(node)?))),
        _ => return Err(fields::unknown_choice(kind, "a type of distribution", ["float", "int", "categorical"])),
    };
    let (low, high) = (number(required(node, "low")?)?, number(required(node, "high")?)?);
    let log = fields::flag(node, "log")?;
    match optional(node, "step") {
        Some(step) if log => {
            diagnostics.push(fields::left_out("step", step).hint("the sweeper too ignores it with `log`"))
        }
        Some(step) => return stepped(&[low, high, number(step)?], method, &node.key),
        None => {}
    }
    interval(&low, &high, log, method, &node.key)
}

pub fn of_override(item: Override, method: Method, diagnostics: &mut Diagnostics) -> Result<Dimension, Diagnostic> {
    let values = match &item.term {
        Term::Interval { low, high, log } => interval(low, high, *log, method, &item.span)?,
        // Up to release 1.3, the plugin hands a range's ends to Optuna, which includes both.
        Term::Range(numbers @ [_, stop, step]) if method != Method::Grid && as_float(step) > 0.0 => {
            let values = stepped(numbers, method, &item.span)?;
            if steps_within(numbers).fract() == 0.0 {
                let stop = spell::expression(stop);
                let notice = Diagnostic::notice(format!("this includes {stop}, as the Optuna sweeper did before 1.4"));
                diagnostics.push(notice.at(&item.span));
            }
            values
        }
        _ => return Dimension::of_override(item, diagnostics),
    };
    Ok(Dimension::new(item, values))
}

fn interval(low: &Value, high: &Value, log: bool, method: Method, span: &Span) -> Result<Values, Diagnostic> {
    dimension::check_bounds(as_float(low), as_float(high), log, span)?;
    match low {
        Value::Int(_) if !log => stepped(&[low.clone(), high.clone(), Value::Int(1)], method, span),
        _ if method == Method::Grid => {
            Err(Diagnostic::error("a grid cannot hold this distribution, in Optuna or here")
                .at(span)
                .hint("list its values, or use another sampler"))
        }
        // Optuna gives the two ends a whole step each, like the integers between them.
        Value::Int(_) => {
            let (low, high) = (Value::Float(as_float(low) - 0.5), Value::Float(as_float(high) + 0.5));
            Ok(Values::Distribution(spell::call("loguniform", &[&low, &high], Some(&Value::Int(1)))))
        }
        _ => dimension::interval(low, high, log, span),
    }
}

fn steps_within(numbers: &[Value; 3]) -> f64 {
    let [low, high, step] = numbers.each_ref().map(as_float);
    rounded((high - low) / step)
}

/// Returns the values from `low` to `high`, both included, that are whole steps from `low`. `numbers` is
/// `[low, high, step]`.
///
/// A distribution's `step=` counts from 0, so it serves only if `low` is a multiple of it. It is preferred to a list
/// because a search then knows that the values have an order.
fn stepped(numbers: &[Value; 3], method: Method, span: &Span) -> Result<Values, Diagnostic> {
    let [low, high, step] = numbers.each_ref().map(as_float);
    dimension::check_bounds(low, high, false, span)?;
    if step <= 0.0 {
        return Err(Diagnostic::error("the step must be above 0").at(span).hint("give it a size"));
    }
    let is_from_zero = rounded(low / step).fract() == 0.0;
    if let [Value::Int(low), Value::Int(high), Value::Int(step)] = *numbers {
        if method == Method::Grid || low % step != 0 {
            return Ok(ranges::integers(low, high.saturating_add(1), step));
        }
        let step = Some(&numbers[2]).filter(|_| step != 1);
        return Ok(Values::Distribution(spell::call("randint", &[&numbers[0], &numbers[1]], step)));
    }
    let steps = steps_within(numbers).floor();
    let [first, last, size] = [low, rounded(low + steps * step), step].map(Value::Float);
    // `uniform` draws its ends half as often as Optuna does, which matters only if nothing is learnt.
    if method == Method::Bayes && is_from_zero {
        return Ok(Values::Distribution(spell::call("uniform", &[&first, &last], Some(&size))));
    }
    let count = (steps as i64).saturating_add(1);
    Ok(Values::Generated(spell::call("linspace", &[&first, &last, &Value::Int(count)], None), count as u128))
}
