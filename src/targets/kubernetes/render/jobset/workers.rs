//! How the workers of a set are named and find each other.

use crate::model::value::Value;
use crate::planner::spec::{Resources, Spec};
use crate::targets::kubernetes::render::context::field_variable;

/// What the controller writes on Jobs and pods.
pub const JOB_INDEX: &str = "jobset.sigs.k8s.io/job-index";

pub const JOB_NAME: &str = "jobset.sigs.k8s.io/replicatedjob-name";

pub const RESTART: &str = "jobset.sigs.k8s.io/restart-attempt";

pub const WORKER: &str = "worker";

/// Returns whether the run has several pods, which start and fail together.
pub fn is_gang(spec: &Spec, resources: &Resources) -> bool {
    resources.workers() > 1 || spec.jobset.pathways.is_some()
}

/// Returns the name of the first pod of a replicated job, in the cluster's DNS.
pub fn address(set: &str, job: &str) -> String {
    format!("{set}-{job}-0-0.{set}")
}

pub fn from_annotation(name: &str, key: &str) -> Value {
    field_variable(name, &format!("metadata.annotations['{key}']"))
}
