//! Finds names that no config of the sweep has. The expression engine lets them pass in lists, in tests and in untaken
//! branches.

use super::derived::LATE_NAMES;
use crate::model::error::Diagnostics;
use crate::model::value::KeyPath;
use crate::planner::expr::{Expr, Scope};
use crate::planner::spec::Spec;

pub struct UnknownNames<'a> {
    names: Vec<(&'a Expr, &'a KeyPath)>,
    /// The first config, for suggestions.
    example: Option<Scope>,
}

impl<'a> UnknownNames<'a> {
    pub fn new(spec: &'a Spec) -> Self {
        let with_names = |expr: &'a Expr| expr.required_names().iter().map(move |name| (expr, name));
        let mut names = Vec::new();
        for variant in spec.overrides() {
            names.extend(variant.deciding_expressions().flat_map(with_names));
            let is_given = |name: &KeyPath| LATE_NAMES.contains(&name.segments()[0].as_str());
            names.extend(variant.value_expressions().flat_map(with_names).filter(|(_, name)| !is_given(name)));
        }
        Self { names, example: None }
    }

    pub fn see(&mut self, scope: &Scope) {
        self.names.retain(|(_, name)| !scope.has(name));
        self.example.get_or_insert_with(|| scope.clone());
    }

    /// Counts a late key as known, although it is in no config yet.
    pub fn expect(&mut self, key: &KeyPath) {
        self.names.retain(|(_, name)| !Expr::is_name_of(name, key));
    }

    pub fn report(&self, diagnostics: &mut Diagnostics) {
        let first = self.names.first().zip(self.example.as_ref());
        if let Some(error) = first.and_then(|((expr, name), scope)| expr.not_defined(name, scope)) {
            diagnostics.push(error);
        }
    }
}
