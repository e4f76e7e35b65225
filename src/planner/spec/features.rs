//! The kinds of setting that not every target can honour.

use super::{Resources, Spec, Volume};
use crate::planner::document::Node;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    Image,
    /// `cpu`, `memory`, `shm` and `accelerator`.
    Limits,
    /// More than one node or slice for a run.
    Nodes,
    Kubernetes,
    Claims,
    HostPaths,
    Labels,
    Annotations,
    Build,
    Container,
    Identity,
    ClusterSecrets,
    MachineSecrets,
    Jobset,
    Runai,
    Vertex,
    Docker,
}

impl Feature {
    pub fn name(self) -> &'static str {
        match self {
            Self::Image => "`image`",
            Self::Limits => "the limits in [resources]",
            Self::Nodes => "several `nodes` or `slices`",
            Self::Kubernetes => "[kubernetes]",
            Self::Claims => "`pvc` mounts",
            Self::HostPaths => "`host_path` mounts",
            Self::Labels => "[labels]",
            Self::Annotations => "[annotations]",
            Self::Build => "[build]",
            Self::Container => "[container]",
            Self::Identity => "[identity]",
            Self::ClusterSecrets => "a cluster's [secrets]",
            Self::MachineSecrets => "[secrets] from this machine",
            Self::Jobset => "[jobset]",
            Self::Runai => "[runai]",
            Self::Vertex => "[vertex]",
            Self::Docker => "[docker]",
        }
    }
}

/// The features that are a whole table, of those that `root` has.
pub fn tables(root: &Node) -> Vec<Feature> {
    use Feature::*;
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
