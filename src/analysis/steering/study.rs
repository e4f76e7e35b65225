//! A steered sweep with all that is known of its runs, from every launch. It says which to prune, and what to try next.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use itertools::Itertools;

use super::cohort::Cohort;
use super::curve::Lengths;
use super::known_run::KnownRun;
use crate::analysis::search::{Dimension, Problem, Suggestion, suggest, to_prune};
use crate::model::run::{Member, Rerun, RunId, RunStatus};
use crate::planner::expand::{Place, Run, Searches};
use crate::planner::expr::Expr;
use crate::planner::plan::{EnvironmentHashes, meets_all};
use crate::planner::spec::Spec;

/// A run that is to be launched.
#[derive(Clone)]
pub struct Start {
    pub run: Run,
    pub member: Member,
    pub(super) cause: Cause,
    pub(super) place: Option<Arc<Place>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cause {
    Due,
    /// The launch has had it before.
    Repeat,
    /// `--rerun pruned` asks for it, so it runs to its end whatever the budget.
    Unpruned,
}

impl Start {
    pub(super) fn trial(&self) -> RunId {
        self.place.as_ref().map_or(self.run.id, |place| place.trial)
    }
}

pub struct Study<'a> {
    pub spec: &'a Spec,
    pub(super) searches: Searches<'a>,
    /// The runs that the sweep file lists, and the conditions of `--only`.
    pub listed: Vec<Run>,
    pub only: Vec<Expr>,
    pub(super) hashes: EnvironmentHashes,
    pub(super) rerun: Rerun,
    /// The runs that count. One that is to be launched anew is not here, but among the waiting.
    pub runs: Vec<KnownRun>,
    pub(super) waiting: VecDeque<Start>,
    /// The ids of all runs that there have been or that are waiting.
    pub(super) ids: HashSet<RunId>,
    pub(super) next_index: usize,
    /// The searches whose space has nothing new.
    pub(super) exhausted: HashSet<usize>,
    /// Whether a random draw has had to stand in for the model.
    pub has_failed_to_fit: bool,
}

impl Study<'_> {
    pub(super) fn first_start(&mut self, run: Run) -> Start {
        let member = Member { reset_output_dir: self.rerun.all, ..run.member(self.hashes.current[run.variant]) };
        Start { place: self.searches.place(&run), run, member, cause: Cause::Due }
    }

    /// Counts the run as in flight from now on. One that a search has chosen gets its index here.
    pub fn begin(&mut self, mut start: Start) -> Start {
        if start.run.draw.is_some() && start.cause != Cause::Repeat {
            (start.run.index, start.member.index) = (self.next_index, self.next_index);
            self.next_index += 1;
        }
        self.ids.insert(start.run.id);
        let known = KnownRun::new(start.run.clone(), RunStatus::queued(start.member, u32::MAX));
        self.runs.push(KnownRun { place: start.place.clone(), is_spared: start.cause == Cause::Unpruned, ..known });
        start
    }

    pub(super) fn cohorts(&self, is_wanted: impl Fn(usize) -> bool) -> Vec<Cohort<'_>> {
        let lengths = Lengths::of(self.spec, &self.runs);
        let incomplete: HashSet<RunId> =
            self.waiting.iter().filter_map(|start| Some(start.place.as_ref()?.trial)).collect();
        let by_search = self
            .runs
            .iter()
            .filter_map(|run| Some((run.search().filter(|own| is_wanted(*own))?, run)))
            .into_group_map();
        let cohort = |(_, runs)| Cohort::new(self.spec, runs, &lengths, |trial| incomplete.contains(&trial));
        by_search.into_iter().sorted_by_key(|(search, _)| *search).map(cohort).collect()
    }

    /// Returns the runs of this launch that have fallen behind.
    pub fn behind(&self) -> Vec<&KnownRun> {
        let at_work: HashSet<usize> =
            self.runs.iter().filter(|run| run.is_own() && run.is_in_flight()).filter_map(KnownRun::search).collect();
        let may_be_pruned = |run: &&KnownRun| {
            run.place.as_ref().zip(run.last_step()).is_some_and(|(place, step)| step >= place.steps.after)
        };
        let mut behind = Vec::new();
        for Cohort { trials, members, checks } in self.cohorts(|search| at_work.contains(&search)) {
            for position in checks.map(|checks| to_prune(&trials, &checks)).unwrap_or_default() {
                let in_flight = members[position].iter().copied().filter(|run| run.is_in_flight());
                if in_flight.clone().all(|run| may_be_pruned(&run)) {
                    behind.extend(in_flight.filter(|run| run.is_own() && !run.is_spared));
                }
            }
        }
        behind
    }

    /// Returns the runs of the trial that a search would try next, or `None` if its space has nothing new.
    pub(super) fn suggest(&mut self, search: usize) -> Option<Vec<Start>> {
        let is_bayesian = self.spec.steering.is_bayesian;
        let cohort = self.cohorts(|own| is_bayesian && own == search).pop();
        let (trials, checks) = cohort.map(|cohort| (cohort.trials, cohort.checks)).unwrap_or_default();
        let dimension = |choices: Option<usize>| choices.map_or(Dimension::Ordered, Dimension::Choice);
        let (dimensions, base) =
            (self.searches.choices(search).into_iter().map(dimension).collect_vec(), self.searches.base_point(search));
        let problem = Problem {
            dimensions: &dimensions,
            trials: &trials,
            checks: checks.as_ref(),
            base: base.iter().any(|coordinate| !coordinate.is_nan()).then_some(&base[..]),
            seed: u64::from(self.spec.sample_seed) + ((search as u64) << 32),
        };
        let is_wanted = |trial: &[Run]| {
            let is_kept = |run: &Run| meets_all(self.spec, &Run { index: self.next_index, ..run.clone() }, &self.only);
            trial.iter().all(|run| !self.ids.contains(&run.id)) && trial.iter().any(is_kept)
        };
        let mut runs = is_bayesian.then(|| self.searches.base_trial(search, &is_wanted)).flatten();
        if is_bayesian && runs.is_none() {
            match suggest(&problem) {
                Suggestion::Points(points) => {
                    runs = points.iter().find_map(|point| self.searches.trial_at(search, point, &is_wanted))
                }
                Suggestion::FitFailed => self.has_failed_to_fit = true,
                Suggestion::Draw => {}
            }
        }
        let Some(runs) = runs.or_else(|| self.searches.drawn_trial(search, &is_wanted)) else {
            self.exhausted.insert(search);
            return None;
        };
        let numbered = runs.into_iter().map(|run| Run { index: self.next_index, ..run });
        let kept = numbered.filter(|run| meets_all(self.spec, run, &self.only)).collect_vec();
        Some(kept.into_iter().map(|run| self.first_start(run)).collect())
    }

    /// Returns those of the `launched` runs that a search of the sweep could draw now, as it would make them.
    pub fn drawn_among<'r>(&mut self, launched: impl Iterator<Item = &'r Run>) -> Vec<Run> {
        let listed: HashSet<RunId> = self.listed.iter().map(|run| run.id).collect();
        let remake = |old: &Run| {
            let place = self.searches.place(old).filter(|place| is_drawn(self.spec, place))?;
            let run = self.searches.run_at(&place, false)?;
            let is_measured = self.spec.variants[run.variant].has_auto_fraction;
            Some(Run { index: old.index, fraction: if is_measured { old.fraction } else { run.fraction }, ..run })
        };
        launched.filter(|run| !listed.contains(&run.id)).filter_map(remake).collect()
    }
}

/// Whether a search of the sweep could draw the run at this place.
pub(super) fn is_drawn(spec: &Spec, place: &Place) -> bool {
    place.is_inside && spec.is_searched(&spec.variants[place.variant])
}
