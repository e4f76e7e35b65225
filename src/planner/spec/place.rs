//! Where on its target a sweep goes, which commands need also where there is no sweep file.

use std::sync::Arc;

use super::facts::Facts;
use super::scalars::Text;
use super::target_name::TargetName;
use super::{jobset, runai};
use crate::planner::document::Node;
use crate::planner::expr::Scope;

/// What `--context` and `-n` replace. Each target has its own words for them.
#[derive(Clone, Debug, Default)]
pub struct Place {
    pub context: Option<String>,
    pub namespace: Option<String>,
}

impl Place {
    /// From a sweep, or from the user's config alone. Mistakes are reported where the tables are read.
    pub fn read(root: &Node, target: TargetName, facts: &Facts) -> Self {
        let scope = Scope { config: None, given: Arc::new(facts.names()) };
        let text =
            |table: &str, key: &str| super::read::peek::<Text>(root.get(table)?.get(key)?, &scope).map(|text| text.0);
        let (context, namespace) = (text("kubernetes", "context"), text("kubernetes", "namespace"));
        let (context, namespace) = match target {
            TargetName::Local => (None, None),
            TargetName::Docker => (text("docker", "engine"), None),
            TargetName::Vertex => (text("vertex", "region"), text("vertex", "project")),
            TargetName::Kubernetes => (context, namespace),
            TargetName::Jobset => (context.or_else(|| jobset::default_context(text)), namespace),
            TargetName::Runai => (context, namespace.or_else(|| runai::default_namespace(text))),
        };
        Self { context, namespace }
    }
}
