//! `node_fraction = "auto"`: the share of each override's runs, from what its first ones have used.

use super::known_run::KnownRun;
use super::room::USUAL_RUNS;
use crate::analysis::usage::{Node, fraction_for};
use crate::model::run::State;
use crate::planner::expand::Run;
use crate::planner::pack::Fraction;
use crate::planner::spec::Spec;

/// After this many seconds a run has most likely had its peak, and the others need not wait for its end.
const SETTLED: i64 = 300;

#[derive(Clone, Copy, PartialEq)]
enum Share {
    /// The sweep file gives it, or the next run is the one to be measured.
    AsPlanned,
    BeingMeasured,
    Measured(Fraction),
}

/// One for each variant.
pub struct Shares(Vec<Share>);

impl Shares {
    /// `machine` is this machine, if the runs are there.
    pub fn new(spec: &Spec, runs: &[KnownRun], machine: Option<Node>, now_seconds: i64) -> Self {
        // With dozens of runs to a container, a search would choose them all before it had learned anything.
        let keeps_usual_runs = spec.steering.is_bayesian && spec.max_parallel.is_none();
        let least = if keeps_usual_runs { Fraction::new(1, USUAL_RUNS) } else { Fraction::from(0) };
        let share = |variant: usize| {
            if !spec.variants[variant].has_auto_fraction {
                return Share::AsPlanned;
            }
            let node = Node::as_requested(&spec.variants[variant].shape.resources).within(machine);
            let alike = || runs.iter().filter(|run| run.run.variant == variant);
            let need = |run: &KnownRun| match run.status.state {
                // A run that was pruned early may not have come to its peak, so it serves only beside others.
                State::Succeeded | State::Pruned => fraction_for(&run.status, node),
                State::Running if run.status.started.is_some_and(|started| now_seconds - started >= SETTLED) => {
                    // How busy a run keeps the processor is known only at its end, so until then each gets a core.
                    let one_core = Fraction::new(1, node.millicpus.map_or(1000, |millicpus| (millicpus / 1000).max(1)));
                    fraction_for(&run.status, node).map(|fraction| fraction.max(one_core))
                }
                _ => None,
            };
            let finished = alike().filter(|run| run.state() == State::Succeeded).map(|run| run.run.fraction).max();
            let is_settled = alike().any(|run| run.state() != State::Pruned && need(run).is_some());
            // Where nothing could be measured, the share that a run has finished with is all that is known.
            match alike().filter(|_| is_settled).filter_map(need).max().or(finished) {
                Some(fraction) => Share::Measured(fraction.max(least)),
                None if alike().any(|run| run.is_own() && run.is_in_flight()) => Share::BeingMeasured,
                None => Share::AsPlanned,
            }
        };
        Self((0..spec.variants.len()).map(share).collect())
    }

    /// Whether this variant's runs have to wait for the one that is being measured.
    pub fn holds_back(&self, variant: usize) -> bool {
        self.0[variant] == Share::BeingMeasured
    }

    pub fn give_to(&self, run: &mut Run) {
        if let Share::Measured(fraction) = self.0[run.variant] {
            (run.fraction, run.is_added) = (fraction, true);
        }
    }

    pub fn note_start(&mut self, spec: &Spec, run: &Run) {
        if spec.variants[run.variant].has_auto_fraction && self.0[run.variant] == Share::AsPlanned {
            self.0[run.variant] = Share::BeingMeasured;
        }
    }
}
