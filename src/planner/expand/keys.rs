//! Compares the keys that a sweep changes with those that `base` has.

use std::collections::BTreeSet;

use crate::model::error::{Diagnostic, Diagnostics, Span, count, nearest};
use crate::model::value::{KeyPath, PathError, Table, Value};
use crate::planner::spec::{Spec, Variant};

/// Sets a key of a config; `span` is where the sweep file asks for it.
pub fn assign(
    spec: &Spec,
    variant: &Variant,
    config: &mut Table,
    path: &KeyPath,
    span: &Span,
    value: Value,
) -> Result<(), Diagnostic> {
    config.set(path, value).map_err(|error| {
        let (parent, what, remedy) = match error {
            PathError::BeneathScalar { parent, kind } => (
                parent,
                kind.to_owned(),
                "for a Hydra group, name the group's key differently and pass it with `args.rename`",
            ),
            PathError::NoSuchItem { parent, length } => (
                parent,
                format!("a list of {}", count(length, "item")),
                "items count from 0; to make the list longer, set all of it",
            ),
        };
        Diagnostic::error(format!("cannot set `{path}`, because `{parent}` is {what}"))
            .at(span)
            .label(spec.origin(variant, &parent), "set here")
            .hint(remedy)
    })
}

/// Reports the keys that `base` lacks. A misspelt key would be passed as a new one, and the sweep would try the same
/// thing many times.
pub fn check(spec: &Spec, base: &Table, diagnostics: &mut Diagnostics) {
    let mut checked: Vec<&Span> = Vec::new();
    let mut known = None;
    for variant in &spec.variants {
        for (path, key, _) in variant.changes() {
            let beneath_a_change = variant.changes().any(|(other, ..)| path.is_beneath(other));
            if base.at(path).is_some() || beneath_a_change || checked.contains(&key) {
                continue;
            }
            checked.push(key);
            report_new_key(spec, base, path, key, known.get_or_insert_with(|| all_keys(base)), diagnostics);
        }
    }
    warn_of_overruled_flags(spec, diagnostics);
}

/// Does the same as `check` for the keys of a swept table that replaces one in `base`.
pub fn check_swept_tables<'a>(
    spec: &Spec,
    swept: impl Iterator<Item = (&'a KeyPath, &'a Span, &'a [Value])>,
    base: &Table,
    diagnostics: &mut Diagnostics,
) {
    let mut checked: Vec<&Span> = Vec::new();
    let mut known = None;
    for (path, span, values) in swept {
        let Some(old) = base.at(path).filter(|_| !checked.contains(&span)) else { continue };
        checked.push(span);
        let mut new = BTreeSet::new();
        values.iter().for_each(|value| collect_new_keys(path, old, value, &mut new));
        for path in &new {
            report_new_key(spec, base, path, span, known.get_or_insert_with(|| all_keys(base)), diagnostics);
        }
    }
}

fn collect_new_keys(path: &KeyPath, old: &Value, value: &Value, new: &mut BTreeSet<KeyPath>) {
    let Some((old, table)) = old.as_table().zip(value.as_table()) else { return };
    for (key, child) in table.iter() {
        match old.get(key) {
            Some(old) => collect_new_keys(&path.child(key), old, child, new),
            None => _ = new.insert(path.child(key)),
        }
    }
}

fn report_new_key(
    spec: &Spec,
    base: &Table,
    path: &KeyPath,
    key: &Span,
    known: &[String],
    diagnostics: &mut Diagnostics,
) {
    let near = near_miss(base, path, known).map(|name| format!("did you mean `{name}`?"));
    let message = format!("`{path}` is not in `base`");
    let remedy = "if it is a new key, add it to `base`";
    if spec.strict {
        diagnostics.push(Diagnostic::error(message).at(key).maybe_hint(near).hint(remedy));
    } else if let Some(near) = near {
        diagnostics.push(Diagnostic::warning(message).at(key).hint(near).hint(remedy));
    }
}

/// Returns a sibling of the first missing part that is spelled almost alike, or the same key in another table.
fn near_miss(base: &Table, path: &KeyPath, known: &[String]) -> Option<String> {
    let segments = path.segments();
    let depth = (1..segments.len()).take_while(|&depth| base.at(&segments[..depth].into()).is_some()).count();
    let siblings = if depth == 0 { Some(base) } else { base.at(&segments[..depth].into())?.as_table() };
    if let Some(sibling) = nearest(&segments[depth], siblings?.keys()) {
        let mut mended = segments.to_vec();
        mended[depth] = sibling.to_owned();
        return Some(mended.join("."));
    }
    let (written, tail) = (path.to_string(), format!(".{path}"));
    known.iter().find(|key| key.ends_with(&tail) || key.replace('.', "_") == written).cloned()
}

pub fn all_keys(table: &Table) -> Vec<String> {
    let with_children = |(key, value): (&str, &Value)| {
        let children = value.as_table().map(all_keys).unwrap_or_default();
        [key.to_owned()].into_iter().chain(children.iter().map(|child| format!("{key}.{child}"))).collect::<Vec<_>>()
    };
    table.iter().flat_map(with_children).collect()
}

/// `--set base.lr=…` does nothing if every run has its own `lr`.
fn warn_of_overruled_flags(spec: &Spec, diagnostics: &mut Diagnostics) {
    for axis in spec.variants[0].axes() {
        let (node, depth) = spec.base.toward(&axis.path);
        let from_flag = depth == axis.path.segments().len() && node.span.source().name == "--set";
        if from_flag && spec.variants.iter().all(|variant| variant.changes().any(|(path, ..)| *path == axis.path)) {
            diagnostics.push(
                Diagnostic::warning(format!("this has no effect, because `{}` is swept", axis.path))
                    .at(&node.span)
                    .label(&axis.formula.key, "swept here")
                    .hint(format!(
                        "set the axis instead, as in --set 'grid.{}=[…]', or pick runs with --only",
                        axis.path
                    )),
            );
        }
    }
}
