//! The runs of one search as trials, which is how the searcher and the pruner see them.

use indexmap::IndexMap;

use super::curve::{Curve, Lengths, curve, lower_is_better, mean_curve, starts_late};
use super::known_run::KnownRun;
use super::pace::pace;
use crate::analysis::median::median;
use crate::analysis::search::{Checks, Outcome, Trial};
use crate::model::run::{RunId, State};
use crate::planner::spec::Spec;
use crate::planner::spec::metrics::Metric;

pub struct Cohort<'r> {
    pub trials: Vec<Trial>,
    /// The runs of each trial.
    pub members: Vec<Vec<&'r KnownRun>>,
    /// It is `None` without early stopping.
    pub checks: Option<Checks>,
}

impl<'r> Cohort<'r> {
    /// `incomplete` are the trials that have runs yet to be started. They are not judged on a part of their seeds.
    pub fn new(spec: &Spec, runs: Vec<&'r KnownRun>, lengths: &Lengths, incomplete: impl Fn(RunId) -> bool) -> Self {
        let no_metric = Metric::default();
        let metric = spec.metrics.first().map_or(&no_metric, |(_, metric)| metric);
        let own_curve =
            |run| lengths.get(run).map_or_else(Vec::new, |length| curve(metric, &run.series.points, length));
        let mut curves: Vec<(&KnownRun, Curve)> = runs.into_iter().map(|run| (run, own_curve(run))).collect();
        let usual_start = median(curves.iter().filter_map(|(_, curve)| Some(curve.first()?.0))).unwrap_or(0.0);
        curves.iter_mut().filter(|(_, curve)| starts_late(curve, usual_start)).for_each(|(_, curve)| curve.clear());

        let checks = spec.steering.early_stop.as_ref().map(|early_stop| {
            let earliest = |(run, _): &(&KnownRun, Curve)| Some(run.place.as_ref()?.steps.after / lengths.get(run)?);
            Checks::new(
                early_stop.keep,
                curves.iter().filter_map(earliest).reduce(f64::min).unwrap_or(0.0),
                pace(&curves),
            )
        });
        let mut by_trial: IndexMap<RunId, Vec<(&KnownRun, Curve)>> = IndexMap::new();
        for (run, curve) in curves {
            by_trial.entry(run.trial()).or_default().push((run, curve));
        }
        let members = by_trial.values().map(|own| own.iter().map(|(run, _)| *run).collect()).collect();
        let trials = by_trial.into_iter().map(|(id, replicas)| trial(metric, replicas, incomplete(id))).collect();
        Self { trials, members, checks }
    }
}

fn trial(metric: &Metric, mut replicas: Vec<(&KnownRun, Curve)>, is_incomplete: bool) -> Trial {
    let first = replicas[0].0;
    let (point, is_modelled) =
        (first.place.as_ref().map_or_else(Vec::new, |place| place.point.clone()), first.is_modelled());
    let is_abandoned = |run: &KnownRun| run.was_lost() || matches!(run.state(), State::Cancelled | State::Unknown);
    if !replicas.iter().all(|(run, _)| is_abandoned(run)) {
        replicas.retain(|(run, _)| !is_abandoned(run));
    }
    let any = |state: State| replicas.iter().any(|(run, _)| run.state() == state);
    let outcome = if is_abandoned(replicas[0].0) {
        Outcome::Abandoned
    } else if any(State::Failed) {
        Outcome::Failed
    } else if is_incomplete || replicas.iter().any(|(run, _)| run.is_in_flight()) {
        Outcome::Running
    } else if any(State::Pruned) {
        Outcome::Pruned
    } else {
        let sum: f64 = replicas.iter().map(|(run, _)| run.value.unwrap_or(f64::NAN)).sum();
        Outcome::Finished(lower_is_better(metric, sum / replicas.len() as f64))
    };
    let curves = replicas.into_iter().map(|(_, curve)| curve).filter(|_| !is_incomplete);
    Trial { point, is_modelled, curve: mean_curve(curves.collect()), outcome }
}
