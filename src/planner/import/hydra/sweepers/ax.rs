//! Reads the settings of Hydra's Ax sweeper, which are under `ax_config`.

use itertools::Itertools;

use super::search::Search;
use crate::model::error::{Diagnostic, Diagnostics};
use crate::model::value::Value;
use crate::planner::document::Node;
use crate::planner::import::draft::Values;
use crate::planner::import::fields::{self, as_float, optional, required};
use crate::planner::import::hydra::dimension::{self, Dimension, as_passed};
use crate::planner::import::hydra::functions::cast;
use crate::planner::import::hydra::tree::SweeperSettings;
use crate::planner::import::ranges::rounded;
use crate::planner::import::search::Method;
use crate::planner::import::spell;

const KEYS: [&str; 8] = ["type", "name", "value_type", "bounds", "log_scale", "digits", "values", "value"];
/// The keys of a parameter that only tell Ax how to model it.
const MODEL_KEYS: [&str; 6] = ["is_ordered", "is_fidelity", "is_task", "target_value", "sort_values", "dependents"];

/// Returns the keys of `ax_config.params`.
pub fn read(settings: &mut SweeperSettings, search: &mut Search, diagnostics: &mut Diagnostics) -> Vec<Dimension> {
    search.method = Method::Bayes;
    let trials = settings.read("ax_config.max_trials", fields::positive_integer, diagnostics);
    search.set_trials(trials, "max_trials", 10, diagnostics);
    search.workers = settings.read("max_batch_size", fields::positive_integer, diagnostics);
    search.seed = settings.take("ax_config.client.random_seed");
    search.name = settings.take("ax_config.experiment.name");
    let minimizes = settings.read("ax_config.experiment.minimize", fields::boolean, diagnostics);
    search.goals = vec![if minimizes == Some(false) { "max" } else { "min" }];
    search.objective_name = settings.take("ax_config.experiment.objective_name");
    let as_list = |node: &Node| Ok(fields::list(node)?.to_vec());
    search.constraints =
        settings.read("ax_config.experiment.parameter_constraints", as_list, diagnostics).unwrap_or_default();
    search.first_trial = settings.take("ax_config.experiment.status_quo");
    dimension::read_each(settings.take("ax_config.params"), diagnostics, parameter)
}

fn parameter(name: &str, node: &Node, diagnostics: &mut Diagnostics) -> Result<Dimension, Diagnostic> {
    fields::check_keys(node, &[&KEYS[..], &MODEL_KEYS].concat())?;
    for (key, value) in MODEL_KEYS.into_iter().filter_map(|key| Some((key, optional(node, key)?))) {
        diagnostics
            .push(fields::left_out(key, value).hint("it tells Ax how to model the key; the values are the same"));
    }
    let kind = required(node, "type")?;
    match kind.as_str() {
        Some("range") => Dimension::named(name, node, range(node)?),
        Some("choice") => {
            let values = fields::list(required(node, "values")?)?.iter().map(|value| typed(value, node));
            Dimension::named(name, node, Values::Listed(values.try_collect()?))
        }
        Some("fixed") => Dimension::fixed(name, node, typed(required(node, "value")?, node)?),
        _ => Err(fields::unknown_choice(kind, "a type of parameter", ["range", "choice", "fixed"])),
    }
}

fn value_type(parameter: &Node) -> Result<Option<&str>, Diagnostic> {
    let known = ["int", "float", "bool", "str"];
    match optional(parameter, "value_type") {
        Some(node) if !node.as_str().is_some_and(|name| known.contains(&name)) => {
            Err(fields::unknown_choice(node, "a type of value", known))
        }
        node => Ok(node.and_then(Node::as_str)),
    }
}

/// Returns a value as the program got it, in the parameter's `value_type`. Text lost its quotes on the way.
fn typed(value: &Node, parameter: &Node) -> Result<Value, Diagnostic> {
    let Some(kind) = value_type(parameter)?.filter(|kind| *kind != "str") else { return Ok(as_passed(value)) };
    cast(kind, &as_passed(value)).ok_or_else(|| {
        Diagnostic::error(format!("this is no `{kind}`")).at(&value.span).hint("change it, or the `value_type`")
    })
}

fn range(node: &Node) -> Result<Values, Diagnostic> {
    let bounds = required(node, "bounds")?;
    let [low, high] = fields::list(bounds)? else {
        return Err(Diagnostic::error("a range has two bounds").at(&bounds.span).hint("write [low, high]"));
    };
    let log = fields::flag(node, "log_scale")?;
    let numbers = [fields::number(low)?, fields::number(high)?];
    let are_integers = numbers.iter().all(|number| matches!(number, Value::Int(_)));
    if value_type(node)?.map_or(are_integers, |kind| kind == "int") {
        let (low, high) = (Value::Int(fields::integer(low)?), Value::Int(fields::integer(high)?));
        return dimension::interval(&low, &high, log, &bounds.span);
    }
    let [low, high] = numbers.map(|number| Value::Float(as_float(&number)));
    let Some(digits) = optional(node, "digits") else { return dimension::interval(&low, &high, log, &bounds.span) };
    dimension::check_bounds(as_float(&low), as_float(&high), log, &bounds.span)?;
    let step = Value::Float(rounded(libm::exp10(-(fields::integer(digits)?.clamp(-300, 300) as f64))));
    Ok(Values::Distribution(spell::call(if log { "loguniform" } else { "uniform" }, &[&low, &high], Some(&step))))
}
