//! Whether a batch's Jobs share one copy of the runner, in a ConfigMap, or each carry their own.

use super::folders::INPUT;
use super::form::Form;
use super::layout::JobGroup;
use super::manifest::Marks;
use crate::planner::plan::Batch;

pub const RUNNER_KEY: &str = "runner.sh";
/// The parts of the runner that the batch needs.
pub const PARTS_KEY: &str = "parts.sh";
/// Up to this many copies cost less than one more object does.
const FEW_JOBS: usize = 20;

/// Returns whether it pays to ask the server if this user may make ConfigMaps.
///
/// A user's template need not mount them. And they do not expire, so with `ttl` one would be all that is left behind.
pub fn would_gain(batch: &Batch) -> bool {
    let settings = &batch.plan.spec.kubernetes;
    batch.plan.containers.len() > FEW_JOBS && settings.template.is_none() && settings.ttl.is_none()
}

pub(super) fn are_shared(batch: &Batch, marks: &Marks<'_>, form: &dyn Form, groups: &[JobGroup]) -> bool {
    let needs_config_maps = batch.header.snapshot.is_some() || matches!(groups.first(), Some(JobGroup::Indexed { .. }));
    form.runner_options().input == INPUT && (needs_config_maps || (marks.may_make_config_maps && would_gain(batch)))
}

/// Returns the shell command that reads one of the files.
pub(super) fn source(key: &str) -> String {
    format!(". {INPUT}/{key}")
}
