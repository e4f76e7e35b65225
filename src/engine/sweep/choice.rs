//! Narrows a sweep's runs to those that `--only` keeps, and to those that a steered launch begins with.

use crate::analysis::steering::{Decision, Situation, Study, decide};
use crate::analysis::usage::Node;
use crate::model::error::{Diagnostic, Result, Source, Span};
use crate::model::run::{Rerun, SteeringOptions};
use crate::planner::expand::Run;
use crate::planner::expr::Expr;
use crate::planner::plan::{self, EnvironmentHashes, meets_all};
use crate::planner::spec::Spec;
use crate::targets::host::hardware;

pub fn conditions(texts: &[String]) -> Result<Vec<Expr>, Diagnostic> {
    texts.iter().map(|text| Expr::compile(text, &Span::whole(&Source::inline("--only", text)))).collect()
}

/// Returns the runs for which each condition holds.
pub fn keep_only(spec: &Spec, runs: Vec<Run>, only: &[String]) -> Result<Vec<Run>> {
    Ok(conditions(only)?.iter().try_fold(runs, |runs, condition| plan::only(spec, runs, condition))?)
}

/// Returns those of the `listed` runs that `only` keeps, and then the first draws of the sweep's searches.
pub(super) fn chosen_runs(spec: &Spec, listed: Vec<Run>, only: &[String]) -> Result<Vec<Run>> {
    if !spec.variants.iter().any(|variant| spec.is_searched(variant)) {
        return keep_only(spec, listed, only);
    }
    let with_first_draws = |conditions: Vec<Expr>| {
        let none = || vec![0; spec.variants.len()];
        let hashes = EnvironmentHashes { current: none(), as_of_0_1: none() };
        let mut runs: Vec<Run> = listed.iter().filter(|run| meets_all(spec, run, &conditions)).cloned().collect();
        let mut study = Study::new(spec, listed.clone(), conditions, hashes, Rerun::default());
        if let Decision::Start(starts) = first_decision(&mut study, &SteeringOptions::default(), 0) {
            runs.extend(starts.into_iter().map(|start| start.run).filter(|run| run.draw.is_some()));
        }
        runs
    };
    let runs = with_first_draws(conditions(only)?);
    // With no run left, `keep_only` says which condition is to blame.
    if runs.is_empty() { keep_only(spec, with_first_draws(Vec::new()), only) } else { Ok(runs) }
}

/// Chooses the runs of a launch's first batch.
pub fn first_decision(study: &mut Study<'_>, options: &SteeringOptions, now_seconds: i64) -> Decision {
    decide(study, &Situation { options, live: &[], has_printed: false, machine: machine(study.spec), now_seconds })
}

/// Returns what this machine has, if the sweep's runs are there.
pub fn machine(spec: &Spec) -> Option<Node> {
    spec.is_on_this_machine().then(|| Node {
        gpus: 0,
        millicpus: Some(hardware::millicpus()),
        memory: hardware::memory(),
    })
}
