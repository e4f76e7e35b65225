//! Finds the features that a sweep uses.

use super::feature::Feature;
use super::mounts::Volume;
use super::resources::Resources;
use super::sweep::Spec;
use crate::planner::document::Node;

/// The features that are a whole table, of those that `root` has.
pub fn tables(root: &Node) -> Vec<Feature> {
    use super::feature::Feature::*;
    let tables = [Kubernetes, Labels, Annotations, Build, Container, Identity, Jobset, Runai, Vertex, Docker];
    let is_filled = |table: &Feature| {
        let entries = root.get(table.name().trim_matches(['[', ']'])).and_then(Node::entries);
        entries.is_some_and(|entries| !entries.is_empty() || *table == Build)
    };
    tables.into_iter().filter(is_filled).collect()
}

impl Spec {
    /// Those that this sweep uses.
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
