//! Finds the features that a sweep uses.

use super::feature::Feature;
use super::mounts::Volume;
use super::resources::Resources;
use super::sweep::Spec;
use crate::planner::document::Node;
use crate::planner::target_tables::TARGET_TABLES;

/// Returns the tables of `root` that not every target uses, if they say anything. Even an empty `[build]` does.
pub fn tables(root: &Node) -> Vec<Feature> {
    let general = ["labels", "annotations", "build", "container", "identity", "steer"];
    let [of_default_target, of_others @ ..] = TARGET_TABLES.map(|table| table.name);
    let names = [of_default_target].into_iter().chain(general).chain(of_others);
    let is_filled = |name: &&str| {
        root.get(name).and_then(Node::entries).is_some_and(|entries| !entries.is_empty() || *name == "build")
    };
    names.filter(is_filled).map(Feature::Table).collect()
}

impl Spec {
    /// Returns the features that this sweep uses.
    pub fn features(&self) -> Vec<Feature> {
        let shapes = || self.variants.iter().map(|variant| &variant.shape);
        let any_node = |has: fn(&Resources) -> bool| shapes().any(|shape| has(&shape.resources));
        let claims = self.mounts.iter().filter(|mount| matches!(mount.source, Volume::Claim(_))).count();
        let in_cluster = self.secrets.iter().filter(|secret| !secret.is_from_this_machine()).count();
        let found = [
            (Feature::Image, shapes().any(|shape| shape.image.is_some())),
            (Feature::Limits, any_node(Resources::has_limits)),
            (Feature::Nodes, any_node(|node| node.nodes > 1 || node.slices > 1)),
            (Feature::Claims, claims > 0),
            (Feature::HostPaths, claims < self.mounts.len()),
            (Feature::ClusterSecrets, in_cluster > 0),
            (Feature::MachineSecrets, in_cluster < self.secrets.len()),
        ];
        let found = found.into_iter().filter(|(_, is_used)| *is_used).map(|(feature, _)| feature);
        found.chain(self.tables.iter().copied()).collect()
    }
}
