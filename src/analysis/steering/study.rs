//! A steered sweep with all that is known of its runs, from every launch. It says which to prune, and what to try next.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use itertools::Itertools;

use super::cohort::Cohort;
use super::curve::Lengths;
use super::known_run::KnownRun;
use crate::analysis::history::{Standing, member_if_due};
use crate::analysis::search::{Dimension, Problem, Suggestion, suggest, to_prune};
use crate::model::run::{LaunchStatus, Member, Rerun, RunId, RunStatus, State};
use crate::planner::expand::{Place, Run, Searches};
use crate::planner::expr::Expr;
use crate::planner::pack::Fraction;
use crate::planner::plan::{EnvironmentHashes, meets_all};
use crate::planner::spec::Spec;

/// A run that is to be launched.
#[derive(Clone)]
pub struct Start {
    pub run: Run,
    pub member: Member,
    /// Whether the launch has had it before.
    pub is_repeat: bool,
    pub(super) place: Option<Arc<Place>>,
}

pub struct Study<'a> {
    pub spec: &'a Spec,
    pub(super) searches: Searches<'a>,
    /// The runs that the sweep file lists, and the conditions of `--only`.
    pub listed: Vec<Run>,
    pub only: Vec<Expr>,
    hashes: EnvironmentHashes,
    rerun: Rerun,
    /// The runs that count. One that is to be launched anew is not here, but among the waiting.
    pub runs: Vec<KnownRun>,
    pub(super) waiting: VecDeque<Start>,
    /// The ids of all runs that there have been or that are waiting.
    ids: HashSet<RunId>,
    next_index: usize,
    /// The searches whose space has nothing new.
    pub(super) exhausted: HashSet<usize>,
    /// Whether a random draw has had to stand in for the model.
    pub has_failed_to_fit: bool,
}

impl<'a> Study<'a> {
    pub fn new(spec: &'a Spec, listed: Vec<Run>, only: Vec<Expr>, hashes: EnvironmentHashes, rerun: Rerun) -> Self {
        let (runs, waiting, ids, next_index, exhausted, has_failed_to_fit) = Default::default();
        let searches = Searches::new(spec);
        let mut study = Self {
            spec,
            searches,
            listed,
            only,
            hashes,
            rerun,
            runs,
            waiting,
            ids,
            next_index,
            exhausted,
            has_failed_to_fit,
        };
        study.learn(Vec::new(), &[]);
        study
    }

    /// `known` has the latest status of each run of the sweep's `launches` whose config could be had, oldest first.
    pub fn learn(&mut self, mut known: Vec<KnownRun>, launches: &[LaunchStatus]) {
        let listed: HashMap<RunId, &Run> = self.listed.iter().map(|run| (run.id, run)).collect();
        let members = || launches.iter().flat_map(|launch| &launch.runs).map(|run| run.member);
        self.ids = members().map(|member| member.id).collect();
        let indices = members().map(|member| member.index).chain(self.listed.last().map(|run| run.index));
        self.next_index = indices.max().map_or(0, |last| last + 1);
        known.retain_mut(|known| {
            known.place = self.searches.place(&known.run);
            // Another launch may have had its overrides in another order.
            let variant =
                listed.get(&known.run.id).map(|run| run.variant).or(known.place.as_ref().map(|place| place.variant));
            if !known.is_own() {
                known.run.variant = variant.unwrap_or(0);
            }
            known.is_own() || variant.is_some()
        });
        let listed: HashMap<RunId, Run> =
            known.iter().filter_map(|known| Some((known.run.id, (*listed.get(&known.run.id)?).clone()))).collect();
        let has_worked = known.iter().any(|known| matches!(known.state(), State::Succeeded | State::Pruned));
        (self.runs, self.waiting) = Default::default();
        for known in known {
            let start = if known.is_own() {
                self.repeat(&known)
            } else {
                self.start_anew(&known, listed.get(&known.run.id), has_worked)
            };
            match start {
                Some(start) => self.waiting.push_back(start),
                None => self.runs.push(known),
            }
        }
        self.owe_missing_replicas();
        let new = self.listed.iter().filter(|run| meets_all(self.spec, run, &self.only) && self.ids.insert(run.id));
        for run in new.cloned().collect_vec() {
            let start = self.first_start(run);
            self.waiting.push_back(start);
        }
    }

    /// A run of this launch is repeated if it was lost, or if the share that was measured for it was too small.
    fn repeat(&self, known: &KnownRun) -> Option<Start> {
        let mut run = known.run.clone();
        let may_grow = self.spec.variants[run.variant].has_auto_fraction && run.fraction < Fraction::from(1);
        if known.status.pruning.is_some() {
            return None;
        } else if may_grow && known.ran_out_of_memory() {
            (run.fraction, run.is_added) = ((run.fraction * 2).min(1.into()), true);
        } else if !(known.was_lost() && known.has_attempts_left(self.spec.retries)) {
            return None;
        }
        let member = Member { earlier_attempts: known.attempts(), ..known.status.member };
        Some(Start { run, member, is_repeat: true, place: known.place.clone() })
    }

    /// A run of another launch is launched again if `apply` would do so. In a search that works, however, a failure is
    /// a finding, which stands until the code changes.
    fn start_anew(&mut self, known: &KnownRun, listed: Option<&Run>, has_worked: bool) -> Option<Start> {
        let is_same_code = self.hashes.accept(known.run.variant, known.status.member.environment_hash);
        let is_finding =
            known.state() == State::Failed && !known.was_lost() && has_worked && is_same_code && !self.rerun.all;
        let is_due = Standing::of(Some(&known.status), &self.hashes, known.run.variant).is_due(self.rerun);
        let run = match (listed, &known.place) {
            (Some(run), _) => run.clone(),
            (None, Some(place)) if is_due && !is_finding && is_drawn(self.spec, place) => {
                self.searches.run_at(place, known.is_modelled())?
            }
            (None, _) => return None,
        };
        let member = member_if_due(&run, &known.status, &self.hashes, self.rerun)
            .filter(|_| meets_all(self.spec, &run, &self.only))?;
        Some(Start { run, member, is_repeat: false, place: known.place.clone() })
    }

    /// Completes the trials of which only some seeds were started.
    fn owe_missing_replicas(&mut self) {
        let placed = self
            .runs
            .iter()
            .filter_map(|run| Some((run.place.clone().filter(|place| is_drawn(self.spec, place))?, run)));
        let mut trials = placed.into_group_map_by(|(place, _)| place.trial).into_values().collect_vec();
        trials.retain(|runs| runs.len() < self.searches.replica_count(runs[0].0.variant));
        trials.retain(|runs| runs.iter().all(|(_, run)| !matches!(run.state(), State::Pruned | State::Failed)));
        trials.sort_by_key(|runs| runs[0].1.run.index);
        let owed =
            trials.iter().flat_map(|runs| self.searches.replicas(&runs[0].0, runs[0].1.is_modelled())).collect_vec();
        for run in owed {
            if meets_all(self.spec, &run, &self.only) && self.ids.insert(run.id) {
                let start = self.first_start(run);
                self.waiting.push_back(start);
            }
        }
    }

    fn first_start(&mut self, run: Run) -> Start {
        let member = Member { reset_output_dir: self.rerun.all, ..run.member(self.hashes.current[run.variant]) };
        Start { place: self.searches.place(&run), run, member, is_repeat: false }
    }

    /// Counts the run as in flight from now on. One that a search has chosen gets its index here.
    pub fn begin(&mut self, mut start: Start) -> Start {
        if start.run.draw.is_some() && !start.is_repeat {
            (start.run.index, start.member.index) = (self.next_index, self.next_index);
            self.next_index += 1;
        }
        self.ids.insert(start.run.id);
        let known = KnownRun::new(start.run.clone(), RunStatus::queued(start.member, u32::MAX));
        self.runs.push(KnownRun { place: start.place.clone(), ..known });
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
        let is_past_grace = |run: &&KnownRun| {
            run.place.as_ref().zip(run.last_step()).is_some_and(|(place, step)| step >= place.steps.after)
        };
        let mut behind = Vec::new();
        for Cohort { trials, members, checks } in self.cohorts(|search| at_work.contains(&search)) {
            for position in checks.map(|checks| to_prune(&trials, &checks)).unwrap_or_default() {
                let in_flight = members[position].iter().copied().filter(|run| run.is_in_flight());
                if in_flight.clone().all(|run| is_past_grace(&run)) {
                    behind.extend(in_flight.filter(|run| run.is_own()));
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
        let is_wanted = |run: &Run| !self.ids.contains(&run.id) && meets_all(self.spec, run, &self.only);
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
        Some(runs.into_iter().map(|run| self.first_start(run)).collect())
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
fn is_drawn(spec: &Spec, place: &Place) -> bool {
    place.is_inside && spec.is_searched(&spec.variants[place.variant])
}
