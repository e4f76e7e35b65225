//! Chooses the runs to start now, within the budget and the room that there is.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::budget::{Costs, hours_held};
use super::curve::Lengths;
use super::room::Room;
use super::shares::Shares;
use super::study::{Cause, Start, Study};
use crate::model::run::RunId;
use crate::planner::pack::as_float;
use crate::planner::spec::Budget;

/// Why no more runs were chosen.
#[derive(Clone, Copy)]
pub enum Stop {
    NoRoom,
    Spent,
    NothingLeft,
}

pub struct Chooser<'c, 'a> {
    pub study: &'c mut Study<'a>,
    pub room: Room<'a>,
    pub shares: Shares,
    /// Whether runs are handed out even if they have to wait in a container's queue.
    pub fills_queues: bool,
    pub now_seconds: i64,
    pub starts: Vec<Start>,
}

/// A search that may draw again, with what it has had of the budget.
struct OpenSearch {
    search: usize,
    variant: usize,
    cost: f64,
}

impl Chooser<'_, '_> {
    pub fn fill(&mut self) -> Stop {
        // Repeats make a batch of their own, since they must not go to the containers that had them. One that finds no
        // other container waits, and the rest go on meanwhile.
        for position in self.study.waiting.iter().positions(|start| start.cause == Cause::Repeat).rev().collect_vec() {
            self.start_waiting(position);
        }
        if !self.starts.is_empty() {
            return Stop::NoRoom;
        }
        let stop = self.start_those_waiting().map_or(Stop::NoRoom, |stop| self.start_new_trials(stop));
        if self.repeats() > 0 { Stop::NoRoom } else { stop }
    }

    fn repeats(&self) -> usize {
        self.study.waiting.iter().filter(|start| start.cause == Cause::Repeat).count()
    }

    /// Returns why some still wait, or `None` if one has found no room. Smaller runs must not pass it for ever.
    fn start_those_waiting(&mut self) -> Option<Stop> {
        // A trial is paid for whole when its first run starts, since a part of its seeds would be worth nothing.
        let own = self.study.runs.iter().filter(|run| run.is_own());
        let mut paid_for: HashSet<RunId> = own.map(|run| run.trial()).collect();
        let sizes = self.study.waiting.iter().map(Start::trial).counts();
        let (mut position, mut stop, mut too_many) = (0, Stop::NothingLeft, usize::MAX);
        while let Some(start) = self.study.waiting.get(position) {
            let (trial, size) = (start.trial(), sizes[&start.trial()]);
            let is_free = start.cause == Cause::Unpruned || paid_for.contains(&trial);
            if start.cause == Cause::Repeat || self.shares.holds_back(start.run.variant) {
                (position, stop) = (position + 1, Stop::NoRoom);
            } else if !is_free && (size >= too_many || !self.can_afford(size)) {
                (position, too_many) = (position + 1, too_many.min(size));
                stop = if matches!(stop, Stop::NoRoom) { stop } else { Stop::Spent };
            } else if self.start_waiting(position) {
                paid_for.insert(trial);
            } else {
                return None;
            }
        }
        Some(stop)
    }

    /// The search that has spent least goes first. Returns `otherwise` if none may draw again.
    fn start_new_trials(&mut self, otherwise: Stop) -> Stop {
        // The searches whose next run has found no room, and the cost of the first of them.
        let (mut blocked, mut blocked_cost) = (HashSet::new(), None);
        loop {
            let open = open_searches(self.study);
            let may_go = |open: &&OpenSearch| !self.shares.holds_back(open.variant) && !blocked.contains(&open.search);
            let Some(&OpenSearch { search, variant, cost }) = open.iter().find(may_go) else {
                return if open.is_empty() { otherwise } else { Stop::NoRoom };
            };
            if !self.can_afford(1) {
                return Stop::Spent;
            }
            if self.room.is_full() {
                return Stop::NoRoom;
            }
            let Some(mut trial) = self.study.suggest(search) else { continue };
            if !self.can_afford(trial.len()) {
                return if blocked.is_empty() { Stop::Spent } else { Stop::NoRoom };
            }
            // Small runs may pass a large one that waits, but by no more than a container's worth.
            let first = trial.remove(0);
            let may_pass = blocked_cost.is_none_or(|least| (cost - least) * as_float(first.run.fraction) < 1.0);
            if !may_pass || !self.start(first) {
                blocked.insert(search);
                blocked_cost.get_or_insert(cost);
            } else if !trial.into_iter().all(|start| !self.shares.holds_back(variant) && self.start(start)) {
                // The seeds that have found no room are owed at the next look.
                return Stop::NoRoom;
            }
        }
    }

    fn start_waiting(&mut self, position: usize) -> bool {
        let has_started = self.start(self.study.waiting[position].clone());
        if has_started {
            self.study.waiting.remove(position);
        }
        has_started
    }

    fn start(&mut self, mut start: Start) -> bool {
        if start.cause != Cause::Repeat {
            self.shares.give_to(&mut start.run);
        }
        // A run that a search has chosen has no index yet, and must not be taken for another.
        if start.run.draw.is_some() && start.cause != Cause::Repeat {
            start.run.index = usize::MAX - self.starts.len();
        }
        let has_room = (self.fills_queues && start.cause != Cause::Repeat) || self.room.take(&start.run);
        if has_room {
            self.shares.note_start(self.study.spec, &start.run);
            self.starts.push(self.study.begin(start));
        }
        has_room
    }

    fn can_afford(&self, new_runs: usize) -> bool {
        let Study { spec, runs, .. } = &*self.study;
        match spec.steering.budget {
            None => true,
            Some(Budget::Hours(hours)) => hours_held(spec, runs, self.now_seconds) < hours,
            Some(Budget::FullRuns(budget)) => {
                let lengths = Lengths::of(spec, runs);
                let costs = Costs::new(runs, &lengths);
                let committed: f64 = runs.iter().map(|run| costs.committed(run)).sum();
                committed + (new_runs + self.repeats()) as f64 * costs.expected_beyond(0.0) <= budget + 1e-9
            }
        }
    }
}

/// The one that has had least of the budget is first.
fn open_searches(study: &Study<'_>) -> Vec<OpenSearch> {
    let lengths = Lengths::of(study.spec, &study.runs);
    let costs = Costs::new(&study.runs, &lengths);
    let mut had: HashMap<usize, (f64, HashSet<RunId>)> = HashMap::new();
    for (run, place) in study.runs.iter().filter_map(|run| Some((run, run.place.as_ref()?))) {
        let (cost, trials) = had.entry(place.search).or_default();
        // Runs that fail at once cost nothing, and their search would otherwise get every slot.
        *cost += costs.committed(run).max(0.05);
        trials.insert(place.trial);
    }
    let is_open = |&(search, variant): &(usize, usize)| {
        let trials = had.get(&search).map_or(0, |(_, trials)| trials.len());
        !study.exhausted.contains(&search)
            && study.spec.variants[variant].samples.is_none_or(|samples| trials < samples)
    };
    let with_cost =
        |(search, variant)| OpenSearch { search, variant, cost: had.get(&search).map_or(0.0, |(cost, _)| *cost) };
    study
        .searches
        .drawing()
        .filter(is_open)
        .map(with_cost)
        .sorted_by(|one, other| one.cost.total_cmp(&other.cost))
        .collect()
}
