//! What each target does with a setting that not all can honour.

use itertools::Itertools;

use super::{docker, kubernetes, local, vertex};
use crate::model::error::{Diagnostic, Diagnostics, Result};
use crate::planner::spec::{Feature, Spec, TargetName};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Support {
    Used,
    /// The runs mean the same without it.
    Ignored,
    /// They would not. This has the remedy.
    Refused(&'static str),
}

impl Support {
    pub const ONE_NODE: Self = Self::Refused("`--target jobset` gives a run several nodes");
}

fn support(target: TargetName, feature: Feature) -> Support {
    match target {
        TargetName::Kubernetes | TargetName::Jobset | TargetName::Runai => kubernetes::support(target, feature),
        TargetName::Local => local::support(feature),
        TargetName::Docker => docker::support(feature),
        TargetName::Vertex => vertex::support(feature),
    }
}

pub fn uses(target: TargetName, feature: Feature) -> bool {
    support(target, feature) == Support::Used
}

pub fn validate_features(spec: &Spec, diagnostics: &mut Diagnostics) -> Result<()> {
    let (target, mut ignored) = (spec.target, Vec::new());
    for feature in spec.features() {
        match support(target, feature) {
            Support::Used => {}
            Support::Ignored => ignored.push(feature.name()),
            Support::Refused(remedy) => diagnostics
                .push(Diagnostic::error(format!("the {target} target cannot honour {}", feature.name())).hint(remedy)),
        }
    }
    if !ignored.is_empty() {
        diagnostics.push(Diagnostic::notice(format!("the {target} target does not use {}", ignored.iter().join(", "))));
    }
    diagnostics.check()
}
