//! `[derived]`: which keys can be computed now, and which must wait for the run's id and the launch.

use std::sync::Arc;

use super::describe::describe;
use super::keys::assign;
use crate::model::error::{Diagnostic, Diagnostics, grouped};
use crate::model::value::{KeyPath, Table, Value};
use crate::planner::spec::{Formula, Keyed, Spec, Variant, names_parents_field};

/// Names that differ between launches or machines, and so cannot be part of an id.
pub const LATE_NAMES: [&str; 4] = ["run", "launch", "git", "user"];
/// The same goes for these fields of `parent`.
const LATE_FIELDS: [&str; 3] = ["dir", "name", "launch"];

/// Returns the derived keys that use a late name, or another such key. A config's own key is not a late name.
pub fn late_keys<'a>(variant: &'a Variant, config: &Table) -> Vec<&'a Keyed> {
    let mut late: Vec<&Keyed> = Vec::new();
    for (position, key) in variant.derived.iter().enumerate() {
        let Formula::Expr(expr) = &key.formula.value else { continue };
        let is_late_name = |name: &KeyPath| {
            let is_own = |path: &KeyPath| {
                config.at(path).is_some() || variant.derived[..position].iter().any(|key| key.path.overlaps(path))
            };
            let head = KeyPath::from(&name.segments()[..name.segments().len().min(2)]);
            let is_parents = variant.parent.is_some() && names_parents_field(name, &LATE_FIELDS);
            is_parents || (LATE_NAMES.contains(&name.segments()[0].as_str()) && !is_own(&head))
        };
        if expr.variables().iter().any(is_late_name) || late.iter().any(|other| expr.reads(&other.path)) {
            late.push(key);
        }
    }
    late
}

/// These expressions decide which runs there are and where they go, before a late key has its value.
pub fn refuse_late_reads(variant: &Variant, late: &[&Keyed], diagnostics: &mut Diagnostics) {
    for expr in variant.deciding_expressions() {
        if let Some(key) = late.iter().find(|key| expr.reads(&key.path)) {
            diagnostics.push(
                Diagnostic::error(format!("`{}` has no value yet when this is evaluated", key.path))
                    .at(expr.span())
                    .label(&key.formula.span, "it depends on the run or the launch")
                    .hint("use the keys that it is made from"),
            );
        }
    }
}

/// Computes `keys` and sets them in `config`. Returns those that could not be computed.
pub fn apply<'a>(
    spec: &Spec,
    variant: &Variant,
    keys: &[&'a Keyed],
    config: &mut Arc<Table>,
    diagnostics: &mut Diagnostics,
) -> Vec<&'a KeyPath> {
    let mut failed: Vec<&KeyPath> = Vec::new();
    for key in keys {
        if key.formula.expr().is_some_and(|expr| failed.iter().any(|path| expr.reads(path))) {
            failed.push(&key.path);
            continue;
        }
        let value = key.formula.eval(&variant.scope(config));
        let done =
            value.and_then(|value| assign(spec, variant, Arc::make_mut(config), &key.path, &key.formula.key, value));
        if let Err(error) = done {
            diagnostics.push(error.maybe_hint(describe(variant, config)));
            failed.push(&key.path);
        }
    }
    failed
}

/// Counts the values that [derived] makes, which runs do not share as they do those of `base`.
#[derive(Default)]
pub struct ValueBudget {
    made: u128,
}

impl ValueBudget {
    const MAX_VALUES: u128 = 30_000_000;

    /// Counts one run's values. `foreseen` more runs are taken to have as many, to refuse a sweep early.
    pub fn charge(&mut self, keys: &[&Keyed], config: &Table, foreseen: u128) -> Result<(), Diagnostic> {
        let weigh = |key: &&Keyed| config.at(&key.path).map_or(0, |value| value.weight() + weight_of_keys(value));
        let weight: u128 = keys.iter().map(weigh).sum();
        self.made += weight;
        if self.made + weight * foreseen <= Self::MAX_VALUES {
            return Ok(());
        }
        Err(Diagnostic::error(format!("[derived] may make {} values in all runs together", grouped(Self::MAX_VALUES)))
            .at(keys.iter().copied().max_by_key(weigh).map(|key| &key.formula.span))
            .hint("compute it in the program instead"))
    }
}

/// Counts every 16 bytes of a key as one value, since a computed key may be of any length.
fn weight_of_keys(value: &Value) -> u128 {
    match value {
        Value::List(items) => items.iter().map(weight_of_keys).sum(),
        Value::Table(table) => table.iter().map(|(key, value)| key.len() as u128 / 16 + weight_of_keys(value)).sum(),
        _ => 0,
    }
}
