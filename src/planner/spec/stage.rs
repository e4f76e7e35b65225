//! A sweep with parents. Each override is a variant once for each parent, so all else treats a child like any run.

use std::sync::Arc;

use itertools::Itertools;

use super::sweep::Spec;
use super::variant::Variant;
use crate::model::error::{Diagnostic, Diagnostics};
use crate::model::value::{KeyPath, Table, Value};
use crate::planner::expr::Scope;
use crate::planner::load::{Parent, Parents};

/// Returns whether a variable names one of these fields of `parent` or of an ancestor, or all of them.
pub fn names_parents_field(name: &KeyPath, fields: &[&str]) -> bool {
    let field = name.segments().iter().find(|segment| *segment != Parent::NAME);
    Parent::own_key(name).is_some() && field.is_none_or(|field| fields.contains(&field.as_str()))
}

impl Spec {
    /// Returns one variant for each override, which in a stage are those of the first parent.
    pub fn overrides(&self) -> &[Variant] {
        &self.variants[..self.variants.len() / self.parents.as_ref().map_or(1, |parents| parents.runs.len())]
    }

    /// Crosses the overrides with `parents`, which must have a run, in place of any parents before.
    pub fn set_parents(&mut self, parents: &Parents) {
        let inherits = self.after.as_ref().is_some_and(|after| after.inherits);
        let child = |(parent, own): (&Parent, &Variant)| {
            let mut child = Variant { parent: Some(parent.clone()), inherits, ..own.clone() };
            if parents.is_stand_in {
                // Whether a real parent will pass cannot be told from this one.
                child.conditions.retain(|condition| !condition.names(&KeyPath::parse(Parent::NAME)));
            }
            child
        };
        self.variants = parents.runs.iter().cartesian_product(self.overrides()).map(child).collect();
        self.parents = Some(parents.clone());
    }

    /// Returns whether this is a stage whose runs are only a sample, since it knows no parents yet.
    pub fn lacks_parents(&self) -> bool {
        self.parents.as_ref().is_some_and(|parents| parents.is_stand_in)
    }

    pub fn reads_parents_folder(&self) -> bool {
        self.after.is_some() && self.overrides().iter().any(|variant| variant.reads_parents(&["dir"]))
    }

    /// Returns whether the runs get their parent's value for a key of its config.
    pub fn inherits(&self, key: &KeyPath) -> bool {
        let keeps = |variant: &Variant| {
            let unset = variant.unset.iter().map(|(path, _)| path);
            variant.changes().map(|(path, ..)| path).chain(unset).all(|path| !key.starts_with(path))
        };
        // A table in `base` is merged with the parent's, and any other value replaces it.
        let is_in_base = self.base.toward(key).0.entries().is_none();
        self.after.as_ref().is_some_and(|after| after.inherits) && !is_in_base && self.overrides().iter().any(keeps)
    }

    /// Returns the keys that tell the parents apart, for tables. One that the runs inherit is named as their own.
    pub fn keys_of_parents(&self) -> Vec<KeyPath> {
        let Some(parents) = &self.parents else { return Vec::new() };
        let shown = |key: &KeyPath| match key.segments() {
            [_, config, own @ ..] if config == "config" && self.inherits(&own.into()) => own.into(),
            _ => key.clone(),
        };
        [parents_name()].into_iter().chain(parents.keys.iter().map(shown)).collect()
    }

    pub(super) fn check_stage(&self, diagnostics: &mut Diagnostics) {
        let (Some(after), Some(parents)) = (&self.after, &self.parents) else { return };
        let name = KeyPath::parse(Parent::NAME);
        let changed = self.overrides().iter().flat_map(Variant::changes).find(|(path, ..)| path.starts_with(&name));
        let is_inherited =
            |parent: &Parent| after.inherits && parent.config().is_some_and(|own| own.at(&name).is_some());
        let inherited = parents.runs.iter().any(is_inherited).then_some(&after.span);
        if let Some(span) = self.base.get(Parent::NAME).map(|node| &node.key).or(changed.map(|own| own.1)).or(inherited)
        {
            let error =
                Diagnostic::error("under [after], `parent` is the parent run, and so cannot be a key of the config");
            diagnostics.push(error.at(span).hint("give the key another name; `args.rename` can pass it as `parent`"));
        }
        for key in parents.keys.iter().filter(|_| after.inherits) {
            let [_, config, own @ ..] = key.segments() else { continue };
            let own = KeyPath::from(own);
            let (node, depth) = self.base.toward(&own);
            let is_swept = self.overrides().iter().flat_map(Variant::changes).any(|(path, ..)| own.starts_with(path));
            // A value that stands beside [after] is meant to win. One in a shared file is most likely only a default.
            let is_elsewhere = ![&after.span.source().name, "--set"].contains(&&*node.span.source().name);
            if config == "config" && depth == own.segments().len() && is_elsewhere && !is_swept {
                diagnostics.push(
                    Diagnostic::warning(format!("every run gets this `{own}`, and not its parent's"))
                        .at(&node.span)
                        .hint("`base` lies over what is inherited, so leave out the base that the parent has already")
                        .hint("if this value is meant, write it in the [base] of the file that has [after]"),
                );
            }
        }
    }
}

pub fn parents_name() -> KeyPath {
    KeyPath::parse(Parent::NAME).child("name")
}

impl Variant {
    /// Returns the names that all of its runs' expressions see besides the config.
    pub fn given_names(&self) -> Table {
        self.parent.iter().map(|parent| (Parent::NAME, parent.to_value())).collect()
    }

    pub fn scope(&self, config: &Arc<Table>) -> Scope {
        Scope { config: Some(config.clone()), given: Arc::new(self.given_names()) }
    }

    /// Returns whether any of its expressions uses one of these fields of `parent`.
    pub fn reads_parents(&self, fields: &[&str]) -> bool {
        self.expressions().flat_map(|expr| expr.variables()).any(|name| names_parents_field(name, fields))
    }

    /// Returns the parent, its parent and so on, as far as one of these fields of theirs goes into the runs' values.
    pub fn ancestors_read_for(&self, fields: &[&str]) -> Vec<Parent> {
        let Some(parent) = &self.parent else { return Vec::new() };
        let names = self.value_expressions().flat_map(|expr| expr.variables());
        let generation = |name: &KeyPath| name.segments().iter().take_while(|own| *own == Parent::NAME).count();
        let generations = names.filter(|name| names_parents_field(name, fields)).map(generation).collect_vec();
        let ancestors = (1..).zip(std::iter::successors(Some(parent.clone()), Parent::parent));
        ancestors.filter(|(generation, _)| generations.contains(generation)).map(|(_, ancestor)| ancestor).collect()
    }

    fn inherited_config(&self) -> Option<&Table> {
        self.parent.as_ref().filter(|_| self.inherits)?.config()
    }

    /// Returns the config that its runs start from.
    pub fn base_over_inherited(&self, base: &Table) -> Table {
        self.inherited_config().map_or_else(|| base.clone(), |inherited| laid_over(inherited, base))
    }

    /// Returns the keys whose values come from the parent, since `base` lacks them.
    pub fn inherited_keys(&self, base: &Table) -> Vec<Vec<&str>> {
        fn collect<'a>(path: &[&'a str], inherited: &'a Table, base: Option<&Table>, keys: &mut Vec<Vec<&'a str>>) {
            for (key, value) in inherited.iter() {
                let path = path.iter().copied().chain(key.split('.')).collect_vec();
                match (value.as_table().filter(|table| !table.is_empty()), base.and_then(|base| base.get(key))) {
                    (Some(table), None) => collect(&path, table, None, keys),
                    (Some(table), Some(Value::Table(base))) => collect(&path, table, Some(base), keys),
                    (None, None) => keys.push(path),
                    (_, Some(_)) => {}
                }
            }
        }
        let mut keys = Vec::new();
        self.inherited_config().into_iter().for_each(|inherited| collect(&[], inherited, Some(base), &mut keys));
        keys
    }
}

fn laid_over(beneath: &Table, above: &Table) -> Table {
    let mut merged = beneath.clone();
    merged.has_typed_keys |= above.has_typed_keys;
    for (key, value) in above.iter() {
        let both = beneath.get(key).and_then(Value::as_table).zip(value.as_table());
        merged.insert(key, both.map_or_else(|| value.clone(), |(beneath, above)| laid_over(beneath, above).into()));
    }
    merged
}
