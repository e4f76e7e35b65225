//! How far a steered sweep has come, and how far it will go, for showing.

use itertools::Itertools;

use super::budget::{Costs, hours_held};
use super::curve::{Lengths, lower_is_better};
use super::study::Study;
use crate::analysis::search::{Checks, Outcome, Pace};
use crate::model::run::State;
use crate::model::value::{KeyPath, Value};
use crate::planner::expand::{Run, Searches};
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

fn best(study: &Study<'_>) -> Option<Best> {
    let (spec, (name, metric)) = (study.spec, study.spec.metrics.first()?);
    let trials = study.cohorts(|_| true).into_iter().flat_map(|cohort| cohort.trials.into_iter().zip(cohort.members));
    let finished = trials.filter_map(|(trial, members)| match trial.outcome {
        // A mean that lacks a seed is not set beside whole ones.
        Outcome::Finished(value) if value.is_finite() && members.iter().all(|run| run.state() == State::Succeeded) => {
            Some((value, members))
        }
        _ => None,
    });
    let (value, members) = finished.min_by(|(one, _), (other, _)| one.total_cmp(other))?;
    let run = members[0].run.clone();
    let axes = spec.variants[run.variant].axes().filter(|axis| !spec.mean_over.contains(&axis.path));
    Some(Best {
        metric: name.clone(),
        value: lower_is_better(metric, value),
        replicas: members.len(),
        elsewhere: members[0].elsewhere.as_deref().map(str::to_owned),
        keys: axes.filter_map(|axis| Some((axis.path.clone(), run.config.at(&axis.path)?.clone()))).collect(),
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
    /// How many runs there are at most, if `samples` or the file's lists say so.
    pub most_runs: Option<usize>,
}

/// `runs` are the listed runs and the first draws.
pub fn outlook(spec: &Spec, runs: &[&Run]) -> Outlook {
    let mut searches = Searches::new(spec);
    let places = runs.iter().filter_map(|run| searches.place(run)).collect_vec();
    let steps = places.first().map(|place| place.steps).unwrap_or_default();
    let earliest = steps.length.map_or(0.0, |length| steps.after / length);
    let checks =
        spec.steering.early_stop.as_ref().map(|early_stop| Checks::new(early_stop.keep, earliest, Pace::default()));
    let drawn = |(_, variant): (usize, usize)| Some(spec.variants[variant].samples? * searches.replica_count(variant));
    let listed = runs.iter().filter(|run| run.draw.is_none()).count();
    Outlook {
        searches: searches.drawing().count(),
        checks: checks.map(|checks| checks.shares).unwrap_or_default(),
        length: steps.length,
        after: steps.after,
        most_runs: searches.drawing().map(drawn).sum::<Option<usize>>().map(|drawn| drawn + listed),
    }
}
