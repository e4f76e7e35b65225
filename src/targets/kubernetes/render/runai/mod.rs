//! A container for Run:ai: one of its own workloads, or a plain Job for its scheduler or KAI's.

mod job;
mod start;
mod workload;

use crate::model::error::{Diagnostic, Diagnostics};
use crate::planner::plan::Batch;
use crate::planner::spec::Spec;
use crate::planner::spec::runai::RunaiForm;
use crate::targets::kubernetes::render::Kind;
use crate::targets::kubernetes::render::form::Form;

/// A workload may have no volumes, and any user can write here. Command lines name folders beneath it,
/// and are planned before the form is known, so both forms use it.
const WORK: &str = "/tmp/sweep";
pub(super) const SCRATCH: &str = "/tmp/sweep/runs";
/// Where a workload's runner looks for its cancel list.
pub const INPUT: &str = "/tmp/sweep/input";

pub(super) fn form(batch: &Batch, has_runai_workloads: bool) -> &'static dyn Form {
    match batch.plan.spec.runai.form.as_deref() {
        Some(RunaiForm::Workloads) => &workload::RunaiWorkload,
        None if has_runai_workloads && workload::beyond_it(batch).is_empty() => &workload::RunaiWorkload,
        // Only a workload has these, so they choose as `form` does.
        None if job::beyond_it(&batch.plan.spec).next().is_some() => &workload::RunaiWorkload,
        _ => &job::RunaiJob,
    }
}

pub fn workload_kind(spec: &Spec) -> Kind {
    if spec.interactive { Kind::Interactive } else { Kind::Training }
}

fn check_fraction(spec: &Spec, diagnostics: &mut Diagnostics) {
    let has_other_counts = spec.variants.iter().any(|variant| variant.shape.resources.gpu != 1);
    if let Some(fraction) = spec.runai.gpu_fraction.as_ref().filter(|_| has_other_counts) {
        let error = Diagnostic::error("`gpu_fraction` is a part of one GPU").at(&fraction.span);
        diagnostics.push(error.hint("set resources.gpu = 1"));
    }
}
