//! The keys that tell a plan's runs apart.

use std::sync::Arc;

use itertools::Itertools;

use super::placed::{Placed, Plan};
use crate::model::value::{KeyPath, Table, Value};
use crate::planner::expand::late_keys;
use crate::planner::load::Parent;

impl Plan {
    /// Returns a config of this variant without the keys that are filled in from a run's id, its folder or its launch.
    pub fn without_late_keys(&self, variant: usize, config: &Arc<Table>) -> Arc<Table> {
        let mut kept = config.clone();
        for key in late_keys(&self.spec.variants[variant], config) {
            Arc::make_mut(&mut kept).unset(&key.path);
        }
        kept
    }

    /// Returns the keys that differ between runs. Those filled in from a run's id or folder are left out, since they
    /// differ in every run and tell nothing. A stage's keys begin with those of its parents.
    pub fn varying_keys(&self) -> Vec<KeyPath> {
        let variants = self.spec.overrides();
        let first = &self.runs[0];
        let late = late_keys(self.variant_of(first), &self.spec.base.to_table());
        let changed = variants.iter().flat_map(|variant| {
            variant.changes().map(|(path, ..)| path).chain(variant.unset.iter().map(|(path, _)| path))
        });
        let varies =
            |path: &&KeyPath| self.runs.iter().any(|placed| placed.run.config.at(path) != first.run.config.at(path));
        let own = changed.unique().filter(|path| late.iter().all(|key| key.path != **path)).filter(varies);
        self.spec.keys_of_parents().into_iter().chain(own.cloned()).unique().collect()
    }

    /// Returns a run's value for one of those keys.
    pub fn value_of<'a>(&'a self, placed: &'a Placed, key: &KeyPath) -> Option<&'a Value> {
        match self.variant_of(placed).parent.as_ref().zip(Parent::own_key(key)) {
            Some((parent, key)) => parent.0.at(&key),
            None => placed.run.config.at(key),
        }
    }
}
