//! Brings a study up to date with the sweep's launches: which runs count, and which are waiting to be launched.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use itertools::Itertools;

use super::known_run::KnownRun;
use super::study::{Cause, Start, Study, is_drawn};
use crate::analysis::history::{Standing, member_if_due};
use crate::model::run::{LaunchStatus, Member, Rerun, RunId, State};
use crate::planner::expand::{Run, Searches};
use crate::planner::expr::Expr;
use crate::planner::pack::Fraction;
use crate::planner::plan::{EnvironmentHashes, meets_all};
use crate::planner::spec::Spec;

impl<'a> Study<'a> {
    /// Returns a study with no history.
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
        let statuses = launches.iter().flat_map(|launch| &launch.runs);
        let was_pruned: HashSet<RunId> =
            statuses.filter(|run| run.state == State::Pruned).map(|run| run.member.id).collect();
        known.retain_mut(|known| {
            known.place = self.searches.place(&known.run);
            // Another launch may have had its overrides in another order.
            let variant =
                listed.get(&known.run.id).map(|run| run.variant).or(known.place.as_ref().map(|place| place.variant));
            if !known.is_own() {
                known.run.variant = variant.unwrap_or(0);
            }
            known.is_spared = known.is_own() && self.rerun.pruned && was_pruned.contains(&known.run.id);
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
        let new = new.cloned().collect_vec().into_iter().map(|run| self.first_start(run)).collect_vec();
        self.waiting.extend(new);
        if !self.spec.mean_over.is_empty() {
            self.keep_seeds_together();
        }
    }

    /// A trial cannot be judged until all of its runs have begun, and a pruned one needs no more.
    fn keep_seeds_together(&mut self) {
        let pruned = self.runs.iter().filter(|run| run.state() == State::Pruned);
        let pruned: HashSet<RunId> = pruned.filter_map(|run| Some(run.place.as_ref()?.trial)).collect();
        let mut by_trial: IndexMap<RunId, Vec<Start>> = IndexMap::new();
        for start in
            self.waiting.drain(..).filter(|start| start.cause != Cause::Due || !pruned.contains(&start.trial()))
        {
            by_trial.entry(start.trial()).or_default().push(start);
        }
        // The trials that have begun come first, since the budget has been promised to them.
        let begun: HashSet<RunId> = self.runs.iter().filter(|run| run.is_own()).map(KnownRun::trial).collect();
        let in_order = by_trial.into_iter().sorted_by_key(|(trial, _)| !begun.contains(trial));
        self.waiting = in_order.flat_map(|(_, starts)| starts).collect();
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
        Some(Start { run, member, cause: Cause::Repeat, place: known.place.clone() })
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
        let cause = if known.state() == State::Pruned && self.rerun.pruned { Cause::Unpruned } else { Cause::Due };
        Some(Start { run, member, cause, place: known.place.clone() })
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
}
