//! Applies `--only` to a sweep's runs.

use super::placed::identity_scope;
use crate::model::error::Diagnostic;
use crate::planner::expand::Run;
use crate::planner::expr::{Expr, StepBudget};
use crate::planner::spec::Spec;

/// Returns whether a run that a search has drawn meets every condition.
pub fn meets_all(spec: &Spec, run: &Run, conditions: &[Expr]) -> bool {
    conditions.iter().all(|condition| condition.holds(&identity_scope(spec, run)).is_ok_and(|holds| holds))
}

/// Keeps the runs for which `condition` holds, with their names and ids as they are.
pub fn only(spec: &Spec, runs: Vec<Run>, condition: &Expr) -> Result<Vec<Run>, Diagnostic> {
    let is_unknown = |name: &&_| !runs.iter().any(|run| identity_scope(spec, run).has(name));
    let unknown = condition.required_names().iter().find(is_unknown).zip(runs.first());
    if let Some(error) = unknown.and_then(|(name, run)| condition.not_defined(name, &identity_scope(spec, run))) {
        return Err(error);
    }
    let (mut kept, mut steps) = (Vec::new(), StepBudget::for_runs(runs.len()));
    for run in runs {
        let _share = steps.next_run();
        if condition.holds(&identity_scope(spec, &run))? {
            kept.push(run);
        }
    }
    if kept.is_empty() {
        let error = Diagnostic::error("`--only` drops every run").at(condition.span());
        return Err(error.hint("loosen it; a number never equals a string"));
    }
    Ok(kept)
}
