//! A container for Run:ai: one of its own workloads, or a plain Job for its scheduler or KAI's.

mod job;
mod rules;
mod start;
mod workload;

pub use rules::{INPUT, SCRATCH, workload_kind};

use crate::planner::plan::Batch;
use crate::planner::spec::runai::RunaiForm;
use crate::targets::kubernetes::render::form::Form;

pub(super) fn form(batch: &Batch, has_runai_workloads: bool) -> &'static dyn Form {
    match batch.plan.spec.runai.form.as_deref() {
        Some(RunaiForm::Workloads) => &workload::WorkloadForm,
        None if has_runai_workloads && workload::unsupported_settings(batch).is_empty() => &workload::WorkloadForm,
        // Only a workload can honour these settings, so using one chooses workloads, as `form` would.
        None if job::unsupported_settings(&batch.plan.spec).next().is_some() => &workload::WorkloadForm,
        _ => &job::JobForm,
    }
}
