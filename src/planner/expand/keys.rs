//! Compares the keys that a sweep changes with those that `base` has.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use crate::model::error::{Diagnostic, Diagnostics, Source, Span, count, nearest};
use crate::model::value::{KeyPath, PathError, Table, Value, typed_key};
use crate::planner::document::{Content, Node, lost_quotes};
use crate::planner::spec::{Spec, Variant};

/// Sets a key of a config; `span` is where the sweep file asks for it.
pub fn assign(
    spec: &Spec,
    variant: &Variant,
    config: &mut Table,
    path: &KeyPath,
    span: &Span,
    mut value: Value,
) -> Result<(), Diagnostic> {
    if matches!(value, Value::Table(_) | Value::List(_))
        && let (replaced, depth) = spec.base.toward(path)
        && depth == path.segments().len()
    {
        adopt_key_types(&mut value, replaced);
    }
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

/// Gives a swept table the key types of the one that it replaces in `base`, since TOML can only write keys as text.
fn adopt_key_types(value: &mut Value, replaced: &Node) {
    if let (Value::List(items), Content::List(old)) = (&mut *value, &replaced.content)
        && let Some(typed) = old.iter().find(|item| holds_typed_keys(item))
    {
        // An item follows the one in its place, unless that says nothing about the types of keys.
        let tells = |item: &&Node| holds_typed_keys(item) || quoted_keys(item).next().is_some();
        for (index, item) in Arc::make_mut(items).iter_mut().enumerate() {
            adopt_key_types(item, old.get(index).filter(tells).unwrap_or(typed));
        }
    }
    let Value::Table(table) = value else { return };
    if replaced.has_typed_keys && !table.has_typed_keys {
        Arc::make_mut(table).has_typed_keys = true;
    }
    for (key, child) in replaced.entries().into_iter().flatten().filter(|(_, child)| holds_typed_keys(child)) {
        if let Some(mut own) = table.get(key).cloned() {
            adopt_key_types(&mut own, child);
            Arc::make_mut(table).insert(key, own);
        }
    }
}

fn holds_typed_keys(node: &Node) -> bool {
    node.has_typed_keys || node.children().any(holds_typed_keys)
}

/// Returns the keys of a table that only their quotes make text. In TOML, quotes do not say that.
fn quoted_keys(node: &Node) -> impl Iterator<Item = &Span> {
    let look_alikes = node.entries().into_iter().flatten().filter(|(name, _)| typed_key(name).is_some());
    look_alikes
        .filter(|(_, child)| child.is_in_base_file)
        .map(|(_, child)| &child.key)
        .filter(|key| key.text().starts_with(['"', '\'']) && !key.source().name.to_lowercase().ends_with(".toml"))
}

/// A table's keys are typed together, also where several files have given them.
fn warn_of_lost_quotes(node: &Node, diagnostics: &mut Diagnostics) {
    if node.has_typed_keys
        && let Some(key) = quoted_keys(node).last()
    {
        diagnostics.push(lost_quotes(key));
    }
    node.children().for_each(|child| warn_of_lost_quotes(child, diagnostics));
}

/// Reports the keys that `base` lacks. A misspelt key would be passed as a new one, and the sweep would try the same
/// thing many times.
pub fn check(spec: &Spec, base: &Table, diagnostics: &mut Diagnostics) {
    let mut new_keys = NewKeys::new(spec, base);
    for variant in spec.overrides() {
        let changed: HashSet<&[String]> = variant.changes().map(|(path, ..)| path.segments()).collect();
        for (path, key, _) in variant.changes() {
            let is_beneath_a_change = path.parents().any(|parent| changed.contains(parent));
            if base.at(path).is_none() && !is_beneath_a_change && new_keys.is_first_at(key) {
                new_keys.report(path, key, diagnostics);
            }
        }
    }
    warn_of_overruled_flags(spec, diagnostics);
    warn_of_lost_quotes(&spec.base, diagnostics);
}

/// Does the same as `check` for the keys of a swept table that replaces one in `base`.
pub fn check_swept_tables<'a>(
    spec: &Spec,
    swept: impl Iterator<Item = (&'a KeyPath, &'a Span, &'a [Value])>,
    base: &Table,
    diagnostics: &mut Diagnostics,
) {
    let mut new_keys = NewKeys::new(spec, base);
    for (path, span, values) in swept {
        let Some(old) = base.at(path).filter(|_| new_keys.is_first_at(span)) else { continue };
        let mut new = BTreeSet::new();
        values.iter().for_each(|value| collect_new_keys(path, old, value, &mut new));
        new.iter().for_each(|path| new_keys.report(path, span, diagnostics));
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

/// Reports keys that are not in `base`, each with the key that was probably meant.
struct NewKeys<'a> {
    is_strict: bool,
    base: &'a Table,
    /// The dotted keys of `base`, once they are needed.
    known: Option<Vec<String>>,
    /// The places that have been checked, each as its source and its offset.
    checked: HashSet<(*const Source, usize)>,
    suggestions: HashMap<KeyPath, Option<String>>,
}

impl<'a> NewKeys<'a> {
    /// Each new key is compared with each key of `base`. Past this many pairs, further keys get no suggestion.
    const MAX_PAIRS: usize = 200_000;

    fn new(spec: &Spec, base: &'a Table) -> Self {
        Self { is_strict: spec.strict, base, known: None, checked: HashSet::new(), suggestions: HashMap::new() }
    }

    fn is_first_at(&mut self, span: &Span) -> bool {
        self.checked.insert((Arc::as_ptr(span.source()), span.range().start))
    }

    fn report(&mut self, path: &KeyPath, key: &Span, diagnostics: &mut Diagnostics) {
        let known = self.known.get_or_insert_with(|| all_keys(self.base));
        if !self.suggestions.contains_key(path) && self.suggestions.len() * known.len() <= Self::MAX_PAIRS {
            self.suggestions.insert(path.clone(), near_miss(self.base, path, known, self.is_strict));
        }
        let near = self.suggestions.get(path).cloned().flatten().map(|name| format!("did you mean `{name}`?"));
        let message = format!("`{path}` is not in `base`");
        let remedy = "if it is a new key, add it to `base`";
        if self.is_strict {
            diagnostics.push(Diagnostic::error(message).at(key).maybe_hint(near).hint(remedy));
        } else if let Some(near) = near {
            diagnostics.push(Diagnostic::warning(message).at(key).hint(near).hint(remedy));
        }
    }
}

/// Returns a sibling of the first missing part that is spelled almost alike, or the same key in another table.
fn near_miss(base: &Table, path: &KeyPath, known: &[String], is_surely_wrong: bool) -> Option<String> {
    let segments = path.segments();
    let depth = (1..segments.len()).take_while(|&depth| base.at(&segments[..depth].into()).is_some()).count();
    let siblings = if depth == 0 { base } else { base.at(&segments[..depth].into())?.as_table()? };
    // Short names such as `b1` and `b2` differ in one letter on purpose, so that alone is no reason for a warning.
    let is_one_slip_away =
        |key: &&str| is_surely_wrong && key.len() <= 3 && strsim::osa_distance(key, &segments[depth]) == 1;
    let sibling = nearest(&segments[depth], siblings.keys()).or_else(|| siblings.keys().find(is_one_slip_away));
    if let Some(sibling) = sibling {
        let mut mended = segments.to_vec();
        mended[depth] = sibling.to_owned();
        return Some(mended.join("."));
    }
    let (written, tail) = (path.to_string(), format!(".{path}"));
    let is_flattened = |key: &str| key.len() == written.len() && key.replace('.', "_") == written;
    known.iter().find(|key| key.ends_with(&tail) || is_flattened(key)).cloned()
}

/// Returns the dotted keys to suggest. Those beneath a very long key are left out, since each would repeat it.
pub fn all_keys(table: &Table) -> Vec<String> {
    let with_children = |(key, value): (&str, &Value)| {
        let children = value.as_table().filter(|_| key.len() <= 200).map(all_keys).unwrap_or_default();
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
