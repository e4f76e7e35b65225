//! Chooses the form that a batch takes.

use super::folders::SCRATCH;
use super::form::Form;
use super::{jobset, runai};
use crate::planner::plan::Batch;
use crate::planner::spec::TargetName;

struct PlainJobForm;

impl Form for PlainJobForm {}

/// `has_runai_workloads` is whether the cluster is known to serve Run:ai's own kinds.
pub fn of(batch: &Batch, has_runai_workloads: bool) -> &'static dyn Form {
    match batch.plan.spec.target {
        TargetName::Jobset => &jobset::JobSetForm,
        TargetName::Runai => runai::form(batch, has_runai_workloads),
        _ => &PlainJobForm,
    }
}

pub fn scratch(target: TargetName) -> &'static str {
    if target == TargetName::Runai { runai::SCRATCH } else { SCRATCH }
}
