//! The runner's part for a stage whose runs read their parents' folders.

use super::part::RunnerPart;
use super::shell::call;
use crate::planner::spec::{Spec, Variant};

pub(super) fn part(spec: &Spec) -> Option<RunnerPart> {
    let functions = include_str!("../../../templates/runner/stage.sh");
    spec.reads_parents_folder().then(|| RunnerPart { functions, ..RunnerPart::default() })
}

/// Writes the commands that end a run unless those folders still have the files that it was planned with.
pub(super) fn write_checks(variant: &Variant, out: &mut String) {
    for ancestor in variant.ancestors_read_for(&["dir"]) {
        out.push_str(&call("sweep_check_parent", &[ancestor.text("dir"), ancestor.text("launch")]));
        out.push_str("; ");
    }
}
