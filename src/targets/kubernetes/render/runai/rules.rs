//! What holds for both of Run:ai's forms: their folders, their kind and their share of a GPU.

use crate::model::error::{Diagnostic, Diagnostics};
use crate::planner::spec::Spec;
use crate::targets::kubernetes::render::manifest::Kind;

/// A workload may have no volumes, and any user can write here. Command lines name folders beneath it,
/// and are planned before the form is known, so both forms use it.
pub const WORK: &str = "/tmp/sweep";

pub const SCRATCH: &str = "/tmp/sweep/runs";

/// Where a workload's runner looks for its cancel list.
pub const INPUT: &str = "/tmp/sweep/input";

pub fn workload_kind(spec: &Spec) -> Kind {
    if spec.interactive { Kind::Interactive } else { Kind::Training }
}

pub fn check_fraction(spec: &Spec, diagnostics: &mut Diagnostics) {
    let has_other_counts = spec.variants.iter().any(|variant| variant.shape.resources.gpu != 1);
    if let Some(fraction) = spec.runai.gpu_fraction.as_ref().filter(|_| has_other_counts) {
        let error = Diagnostic::error("`gpu_fraction` is a part of one GPU").at(&fraction.span);
        diagnostics.push(error.hint("set resources.gpu = 1"));
    }
}
