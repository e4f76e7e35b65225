//! The keys that tell a plan's runs apart.

use std::sync::Arc;

use itertools::Itertools;

use super::placed::Plan;
use crate::model::value::{KeyPath, Table};
use crate::planner::expand::late_keys;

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
    /// differ in every run and tell nothing.
    pub fn varying_keys(&self) -> Vec<&KeyPath> {
        let variants = &self.spec.variants;
        let first = &self.runs[0];
        let late = late_keys(self.variant_of(first), &self.spec.base.to_table());
        let changed = variants.iter().flat_map(|variant| {
            variant.changes().map(|(path, ..)| path).chain(variant.unset.iter().map(|(path, _)| path))
        });
        let varies =
            |path: &&KeyPath| self.runs.iter().any(|placed| placed.run.config.at(path) != first.run.config.at(path));
        changed.unique().filter(|path| late.iter().all(|key| key.path != **path)).filter(varies).collect()
    }
}
