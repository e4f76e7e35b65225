//! How far a steered sweep has come, and how far it will go, for showing.

use std::collections::HashSet;

use itertools::Itertools;

use super::budget::{Costs, hours_held};
use super::curve::Lengths;
use super::known_run::KnownRun;
use super::study::{Start, Study};
use crate::analysis::search::{Checks, Pace};
use crate::model::error::Diagnostics;
use crate::model::run::{RunId, State};
use crate::model::value::{KeyPath, Value};
use crate::planner::expand::{Run, Searches, expand};
use crate::planner::spec::parents_name;
use crate::planner::spec::{Budget, Spec};

pub struct Progress {
    pub best: Option<Best>,
    pub budget: Option<Budget>,
    /// What all runs have cost so far, in full runs and in hours.
    pub full_runs: f64,
    pub hours: f64,
    pub pruned: usize,
    /// What the pruned runs would have cost on top, in full runs.
    pub saved: f64,
}

/// The best trial that has finished.
pub struct Best {
    pub metric: String,
    pub value: f64,
    /// The value is the mean of this many runs, and this is the first of them.
    pub replicas: usize,
    pub run: Run,
    /// The launch that has it, unless it is the one that is shown.
    pub elsewhere: Option<String>,
    /// The keys that are swept, with its values.
    pub keys: Vec<(KeyPath, Value)>,
}

impl Progress {
    pub fn of(study: &Study<'_>, now_seconds: i64) -> Self {
        let Study { spec, runs, .. } = study;
        let lengths = Lengths::of(spec, runs);
        let (costs, pruned) = (Costs::new(runs, &lengths), || runs.iter().filter(|run| run.state() == State::Pruned));
        Self {
            best: best(study),
            budget: spec.steering.budget,
            full_runs: runs.iter().fold(0.0, |sum, run| sum + costs.so_far(run)),
            hours: hours_held(spec, runs, now_seconds),
            pruned: pruned().count(),
            saved: pruned().fold(0.0, |sum, run| sum + 1.0 - costs.so_far(run)),
        }
    }
}

fn best<'s>(study: &'s Study<'_>) -> Option<Best> {
    let (spec, (name, metric)) = (study.spec, study.spec.metrics.first()?);
    // As in `results`, a mean is of the runs that have succeeded, and a trial with a pruned run has none.
    let mean = |mut members: Vec<&'s KnownRun>| {
        if members.iter().any(|run| run.is_in_flight() || run.state() == State::Pruned) {
            return None;
        }
        members.retain(|run| run.state() == State::Succeeded && run.value.is_some());
        let value = members.iter().filter_map(|run| run.value).sum::<f64>() / members.len() as f64;
        value.is_finite().then_some((value, members))
    };
    let incomplete: HashSet<RunId> = study.waiting.iter().map(Start::trial).collect();
    let trials = study
        .runs
        .iter()
        .into_group_map_by(|run| run.trial())
        .into_iter()
        .filter(|(trial, _)| !incomplete.contains(trial));
    let means = trials.filter_map(|(_, members)| mean(members)).sorted_by_key(|(_, members)| members[0].run.index);
    let (value, members) = means.min_by(|(one, _), (other, _)| metric.goal.order(*one, *other))?;
    let run = members[0].run.clone();
    let axes = spec.variants[run.variant].axes().filter(|axis| !spec.mean_over.contains(&axis.path));
    let parent = spec.variants[run.variant].parent.iter().map(|parent| (parents_name(), parent.text("name").into()));
    let own = axes.filter_map(|axis| Some((axis.path.clone(), run.config.at(&axis.path)?.clone())));
    Some(Best {
        metric: name.clone(),
        value,
        replicas: members.len(),
        elsewhere: members[0].elsewhere.as_deref().map(str::to_owned),
        keys: parent.chain(own).collect(),
        run,
    })
}

/// What can be said before any run.
pub struct Outlook {
    pub searches: usize,
    /// The shares of a run at which it is judged, and the length of the first run if the sweep gives it.
    pub checks: Vec<f64>,
    pub length: Option<f64>,
    pub after: f64,
    /// How many runs are judged together, at most.
    pub replicas: usize,
    /// How many runs there are at most, if `samples` or the file's lists say so.
    pub most_runs: Option<usize>,
}

/// `runs` are those of a plan.
pub fn outlook(spec: &Spec, runs: &[&Run]) -> Outlook {
    let mut searches = Searches::new(spec);
    let places = runs.iter().filter_map(|run| searches.place(run)).collect_vec();
    let steps = places.first().map(|place| place.steps).unwrap_or_default();
    let earliest = steps.length.map_or(0.0, |length| steps.after / length);
    let checks =
        spec.steering.early_stop.as_ref().map(|early_stop| Checks::new(early_stop.keep, earliest, Pace::default()));
    let drawn = |(_, variant): (usize, usize)| Some(spec.variants[variant].samples? * searches.replica_count(variant));
    let listed = expand(spec, &mut Diagnostics::default()).map_or(0, |listed| listed.len());
    Outlook {
        searches: searches.drawing().count(),
        checks: checks.map(|checks| checks.shares).unwrap_or_default(),
        length: steps.length,
        after: steps.after,
        replicas: places.iter().map(|place| searches.replica_count(place.variant)).max().unwrap_or(1),
        most_runs: searches.drawing().map(drawn).sum::<Option<usize>>().map(|drawn| drawn + listed),
    }
}
