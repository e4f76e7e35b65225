//! Chooses the runs to start now, within the budget and the room that there is.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::budget::{Costs, hours_held};
use super::curve::Lengths;
use super::room::Room;
use super::shares::Shares;
use super::study::{Start, Study};
use crate::analysis::usage::Node;
use crate::model::error::count;
use crate::model::run::{RunId, State, SteeringOptions};
use crate::planner::plan::LiveContainer;
use crate::planner::spec::Budget;

/// What a decision depends on besides the study.
#[derive(Clone, Copy)]
pub struct Situation<'s> {
    pub options: &'s SteeringOptions,
    pub live: &'s [LiveContainer],
    /// Whether any run of this launch has printed a metric.
    pub has_printed: bool,
    /// This machine, if the runs are there.
    pub machine: Option<Node>,
    pub now_seconds: i64,
}

pub enum Decision {
    Start(Vec<Start>),
    Wait,
    /// There is nothing more to steer, for this reason.
    Finish(String),
}

/// The runs that it chooses count as in flight in the study from now on.
pub fn decide(study: &mut Study<'_>, situation: &Situation<'_>) -> Decision {
    let (spec, steering) = (study.spec, &study.spec.steering);
    let own = || study.runs.iter().filter(|run| run.is_own());
    let has_succeeded = own().any(|run| run.state() == State::Succeeded);
    let is_proven =
        has_succeeded || situation.has_printed || own().any(|run| run.value.is_some() || !run.series.points.is_empty());
    let is_canary = situation.options.canary && !is_proven;
    let limit =
        [spec.containers_at_once(), situation.options.quota, is_canary.then_some(1)].into_iter().flatten().min();
    let is_first_batch = own().next().is_none() && study.waiting.iter().all(|start| !start.is_repeat);

    let mut room = Room::new(spec, &study.runs, situation.live, limit);
    if is_first_batch {
        // A launch cannot be empty, so it gets a container even if an earlier launch has all that the limit allows.
        room.closed = room.closed.min(limit.map_or(0, |limit| limit - 1));
    }
    // Without a budget nothing is gained by holding runs back, and in the containers' queues they need no steerer.
    let fills_queues =
        !steering.draws_on_demand() && !is_canary && (limit.is_none() || room.closed == 0 || is_first_batch);
    let shares = Shares::new(spec, &study.runs, situation.machine, situation.now_seconds);
    let mut chooser =
        Chooser { study, room, shares, fills_queues, now_seconds: situation.now_seconds, starts: Vec::new() };
    let stop = chooser.fill();

    let is_at_work = chooser.study.runs.iter().any(|run| run.is_own() && !run.status.state.has_ended());
    let watches_runs =
        steering.draws_on_demand() || steering.early_stop.is_some() || steering.measures_fractions || !has_succeeded;
    match stop {
        _ if !chooser.starts.is_empty() => Decision::Start(chooser.starts),
        Stop::NoRoom => Decision::Wait,
        _ if is_at_work && watches_runs => Decision::Wait,
        Stop::Spent => Decision::Finish("the budget is spent".to_owned()),
        Stop::NothingLeft => Decision::Finish(why_nothing_is_left(chooser.study)),
    }
}

/// Why no more runs were chosen.
#[derive(Clone, Copy)]
enum Stop {
    NoRoom,
    Spent,
    NothingLeft,
}

struct Chooser<'c, 'a> {
    study: &'c mut Study<'a>,
    room: Room<'a>,
    shares: Shares,
    fills_queues: bool,
    now_seconds: i64,
    starts: Vec<Start>,
}

impl Chooser<'_, '_> {
    fn fill(&mut self) -> Stop {
        // Repeats make a batch of their own, since they must not go to the containers that had them.
        while let Some(position) = self.study.waiting.iter().position(|start| start.is_repeat) {
            if !self.start_waiting(position) {
                return Stop::NoRoom;
            }
        }
        if !self.starts.is_empty() {
            return Stop::NoRoom;
        }
        match self.start_those_waiting() {
            Some(stop) => self.start_new_trials(stop),
            None => Stop::NoRoom,
        }
    }

    /// Returns why some still wait, or `None` if one has found no room. Smaller runs must not pass it for ever.
    fn start_those_waiting(&mut self) -> Option<Stop> {
        let own = self.study.runs.iter().filter(|run| run.is_own());
        let mut begun: HashSet<RunId> = own.filter_map(|run| Some(run.place.as_ref()?.trial)).collect();
        let (mut position, mut stop, mut can_afford) = (0, Stop::NothingLeft, self.can_afford(1));
        while let Some(start) = self.study.waiting.get(position) {
            // A part of a trial's seeds would be money spent on nothing.
            let trial = start.place.as_ref().map(|place| place.trial);
            let completes_a_trial = trial.is_some_and(|trial| begun.contains(&trial));
            if self.shares.holds_back(start.run.variant) {
                (position, stop) = (position + 1, Stop::NoRoom);
            } else if !can_afford && !completes_a_trial {
                (position, stop) = (position + 1, Stop::Spent);
            } else if self.start_waiting(position) {
                begun.extend(trial);
                can_afford = self.can_afford(1);
            } else {
                return None;
            }
        }
        Some(stop)
    }

    /// Returns `otherwise` if no search may draw again.
    fn start_new_trials(&mut self, otherwise: Stop) -> Stop {
        loop {
            let open = open_searches(self.study);
            let Some(&(search, variant)) = open.iter().find(|(_, variant)| !self.shares.holds_back(*variant)) else {
                return if open.is_empty() { otherwise } else { Stop::NoRoom };
            };
            if !self.can_afford(1) {
                return Stop::Spent;
            }
            if self.room.is_full() {
                return Stop::NoRoom;
            }
            let Some(trial) = self.study.suggest(search) else { continue };
            if !self.can_afford(trial.len()) {
                return Stop::Spent;
            }
            // Seeds that find no room now are owed at the next look.
            for start in trial {
                if self.shares.holds_back(variant) || !self.start(start) {
                    return Stop::NoRoom;
                }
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
        if !start.is_repeat {
            self.shares.give_to(&mut start.run);
        }
        // A run that a search has chosen has no index yet, and must not be taken for another.
        if start.run.draw.is_some() && !start.is_repeat {
            start.run.index = usize::MAX - self.starts.len();
        }
        let has_room = (self.fills_queues && !start.is_repeat) || self.room.take(&start.run);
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
            Some(_) if runs.is_empty() => true,
            Some(Budget::Hours(hours)) => hours_held(spec, runs, self.now_seconds) < hours,
            Some(Budget::FullRuns(budget)) => {
                let lengths = Lengths::of(spec, runs);
                let costs = Costs::new(runs, &lengths);
                let committed: f64 = runs.iter().map(|run| costs.committed(run)).sum();
                committed + new_runs as f64 * costs.expected_beyond(0.0) <= budget + 1e-9
            }
        }
    }
}

/// Returns the searches that may draw again, each with its variant. The one that has had least of the budget is first.
fn open_searches(study: &Study<'_>) -> Vec<(usize, usize)> {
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
    let cost = |(search, _): &(usize, usize)| had.get(search).map_or(0.0, |(cost, _)| *cost);
    study.searches.drawing().filter(is_open).sorted_by(|one, other| cost(one).total_cmp(&cost(other))).collect()
}

fn why_nothing_is_left(study: &Study<'_>) -> String {
    let searches = study.searches.drawing().count();
    if searches == 0 {
        "every run has been started".to_owned()
    } else if study.exhausted.len() < searches {
        "it has drawn all of its `samples`".to_owned()
    } else {
        let trials = study.runs.iter().filter_map(|run| Some(run.place.as_ref()?.trial)).unique().count();
        format!("there is no new config to try after {}", count(trials, "config"))
    }
}
