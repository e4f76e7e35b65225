//! Changes that would be lost, because one key lies beneath another.

use std::collections::{HashMap, HashSet};

use super::axes::ConfigSpace;
use crate::model::error::{Diagnostic, Diagnostics, Span};
use crate::model::value::{KeyPath, Table, Value};
use crate::planner::spec::{Keyed, Variant};

/// Returns whether `value`, put at `path`, has something at `inner`, which lies beneath `path`.
fn spells_out(path: &KeyPath, value: &Value, inner: &KeyPath) -> bool {
    let beneath = inner.segments()[path.segments().len()..].iter();
    let beneath = beneath.fold(KeyPath::parse("value"), |path, segment| path.child(segment));
    Table::from_iter([("value", value.clone())]).at(&beneath).is_some()
}

pub fn check(variant: &Variant, space: &ConfigSpace<'_>, base: &Table, diagnostics: &mut Diagnostics) {
    let is_top_level = |key: &&Keyed| variant.top_level_keys.contains(&key.path);
    let mut refuse = |lost: &KeyPath, span: &Span, winner: &Keyed| {
        diagnostics.push(
            Diagnostic::error(format!("the top level would overwrite what this override does to `{lost}`"))
                .at(span)
                .label(&winner.formula.key, "this is applied afterwards")
                .hint(format!("add unset = [\"{}\"] to the override, or give it that very key", winner.path)),
        );
    };
    let formulas: HashMap<&[String], &Keyed> =
        variant.derived.iter().filter(is_top_level).map(|key| (key.path.segments(), key)).collect();
    let own_axes = variant.axes().filter(|axis| !is_top_level(axis)).map(|axis| (&axis.path, &axis.formula.key));
    let set = variant.set.iter().map(|(path, node)| (path, &node.key));
    for (path, span) in set.chain(own_axes).chain(variant.unset.iter().map(|(path, span)| (path, span))) {
        if let Some(winner) = path.parents().filter_map(|parent| formulas.get(parent)).find(|key| !key.reads(path)) {
            refuse(path, span, winner);
        }
    }
    let set: Vec<_> = variant.set.iter().map(|(path, node)| (path, &node.key, [node.to_value()])).collect();
    let set = set.iter().map(|(path, span, value)| (*path, *span, &value[..]));
    for (path, span, values) in set.chain(space.listed().filter(|(path, ..)| !variant.top_level_keys.contains(path))) {
        if !values.iter().any(|value| matches!(value, Value::Table(_) | Value::List(_))) {
            continue;
        }
        let is_computed_from_it =
            |key: &Keyed| key.reads(&key.path) && variant.axes().all(|axis| axis.path != key.path);
        for winner in variant.axes().chain(&variant.derived).filter(is_top_level) {
            if winner.path.is_beneath(path)
                && !is_computed_from_it(winner)
                && values.iter().any(|value| spells_out(path, value, &winner.path))
            {
                refuse(&winner.path, span, winner);
            }
        }
    }
    let swept: HashSet<&[String]> = variant.axes().map(|axis| axis.path.segments()).collect();
    for (path, span) in variant.unset.iter().filter(|(path, _)| path.parents().any(|parent| swept.contains(parent))) {
        let is_there = space
            .listed()
            .any(|(axis, _, values)| path.is_beneath(axis) && values.iter().any(|value| spells_out(axis, value, path)));
        if !is_there && base.at(path).is_none() && !variant.unset_axes.contains(path) {
            let error = Diagnostic::error(format!("there is no `{path}` to unset")).at(span);
            diagnostics.push(error.hint("none of the swept values has it; check its spelling"));
        }
    }
}
