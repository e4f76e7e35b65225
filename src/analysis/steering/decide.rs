//! Decides whether a steered launch starts runs, waits or ends.

use itertools::Itertools;

use super::chooser::{Chooser, Stop};
use super::room::Room;
use super::shares::Shares;
use super::study::{Cause, Start, Study};
use crate::analysis::usage::Node;
use crate::model::error::count;
use crate::model::run::{State, SteeringOptions};
use crate::planner::plan::LiveContainer;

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
    let is_first_batch = own().next().is_none() && study.waiting.iter().all(|start| start.cause != Cause::Repeat);

    let mut room = Room::new(spec, &study.runs, situation.live, limit);
    if is_first_batch {
        // A launch cannot be empty, so it gets a container even if an earlier launch has all that the limit allows.
        room.closed = room.closed.min(limit.map_or(0, |limit| limit - 1));
    }
    // Runs that wait in the containers' queues need no steerer.
    let fills_queues =
        !spec.starts_runs_in_turn() && !is_canary && (limit.is_none() || room.closed == 0 || is_first_batch);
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
        Stop::Spent => Decision::Finish(match chooser.study.waiting.len() {
            0 => "the budget is spent".to_owned(),
            left => format!("the budget is spent, with {} not started", count(left, "run")),
        }),
        Stop::NothingLeft => Decision::Finish(why_nothing_is_left(chooser.study)),
    }
}

fn why_nothing_is_left(study: &Study<'_>) -> String {
    let searches = study.searches.drawing().count();
    if searches == 0 {
        "it has no more runs to start".to_owned()
    } else if study.exhausted.len() < searches {
        "it has drawn all of its `samples`".to_owned()
    } else {
        let trials = study.runs.iter().filter_map(|run| Some(run.place.as_ref()?.trial)).unique().count();
        format!("there is no new config to try after {}", count(trials, "config"))
    }
}
