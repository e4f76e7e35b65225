//! What has been read of one run's metrics, and how that combines with what the runner recorded.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::series::Series;
use crate::model::run::record::Summary;
use crate::model::run::{RunStatus, State};
use crate::planner::spec::metrics::{Metric, MetricSource};

pub fn joined(earlier: Option<Summary>, later: Option<Summary>) -> Option<Summary> {
    earlier.into_iter().chain(later).reduce(Summary::then)
}

/// Returns the key that a reading is stored under. It holds all settings that it depends on, so that a metric is read
/// anew when one changes.
fn key(name: &str, metric: &Metric) -> String {
    let source =
        metric.pattern.as_ref().map_or_else(|| metric.runner_name(name), |pattern| format!("{name}={pattern}"));
    let choice = metric.describe().filter(|_| metric.needs_series());
    // No step has an empty name.
    let step = if metric.counts_values { Some(String::new()) } else { metric.step.clone() };
    [source].into_iter().chain(choice).chain(step).join("\n")
}

/// What has been read of one attempt. The ledger keeps it as JSON, which has no NaN, so numbers are text here.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Readings {
    #[serde(rename = "round")]
    batch: u32,
    attempt: u32,
    #[serde(rename = "place")]
    container_id: Option<String>,
    started: Option<i64>,
    by_metric: BTreeMap<String, Reading>,
    /// The keys of the metrics that have been sought in the log of the run's folder, so that none is sought twice.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    sought_in_folder: BTreeSet<String>,
    /// Whether its folder has been asked for an outcome that is unknown.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_sought_outcome: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reading {
    pub summary: Option<Summary>,
    pub axis: Option<String>,
    pub points: String,
    /// Whether the summary covers the attempt from its start, and up to its end.
    pub has_start: bool,
    pub has_end: bool,
}

impl Reading {
    pub fn write_points(points: &[(f64, f64)]) -> String {
        points.iter().map(|(step, value)| format!("{step:?},{value:?}")).join(" ")
    }
}

/// A run's value for one metric, and why it may not be what it seems.
pub struct MetricValue {
    pub value: Option<f64>,
    pub doubt: Option<String>,
}

impl Readings {
    pub fn new(run: &RunStatus) -> Self {
        let RunStatus { batch, attempts, container_id, started, .. } = run.clone();
        let (by_metric, sought_in_folder, has_sought_outcome) = Default::default();
        Self { batch, attempt: attempts, container_id, started, by_metric, sought_in_folder, has_sought_outcome }
    }

    /// Returns the readings in the ledger's `text` if they are of the run's current attempt, and otherwise empty ones.
    pub fn stored(text: Option<&str>, run: &RunStatus) -> Self {
        let is_current = |stored: &Self| {
            // A run that has succeeded keeps its start in a later container. One whose pod is gone has neither a
            // container nor a start.
            let is_same_container = stored.container_id == run.container_id || stored.started == run.started;
            (stored.batch, stored.attempt) == (run.batch, run.attempts) && is_same_container
        };
        text.and_then(|text| serde_json::from_str(text).ok()).filter(is_current).unwrap_or_else(|| Self::new(run))
    }

    /// Returns the same readings as those of `run`, if they are of its attempt. Whoever follows a log does not know the
    /// batch of a run that was handed to the container.
    pub fn of_same_attempt(self, run: &RunStatus) -> Option<Self> {
        let is_same = (self.attempt, self.started) == (run.attempts, run.started);
        is_same.then(|| Self { by_metric: self.by_metric, ..Self::new(run) })
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub(super) fn insert(&mut self, name: &str, metric: &Metric, reading: Reading) {
        self.by_metric.insert(key(name, metric), reading);
    }

    /// Adds a later reading of the same attempt, whose log may have lost its start since.
    pub fn update(&mut self, later: Self) {
        for (key, mut reading) in later.by_metric {
            match self.by_metric.remove(&key) {
                Some(earlier) if earlier.has_end => reading = earlier,
                Some(earlier) => {
                    if !reading.has_start {
                        reading.summary = joined(earlier.summary, reading.summary);
                    }
                    if reading.points.is_empty() {
                        (reading.axis, reading.points) = (earlier.axis, earlier.points);
                    }
                }
                None => {}
            }
            self.by_metric.insert(key, reading);
        }
    }

    /// Returns whether the log has nothing to add on this metric.
    pub fn is_complete(&self, name: &str, metric: &Metric) -> bool {
        self.by_metric.get(&key(name, metric)).is_some_and(|reading| reading.has_end)
    }

    pub fn was_sought_in_folder(&self, name: &str, metric: &Metric) -> bool {
        self.sought_in_folder.contains(&key(name, metric))
    }

    pub fn note_sought_in_folder(&mut self, metrics: &Metrics) {
        self.sought_in_folder.extend(metrics.iter().map(|(name, metric)| key(name, metric)));
    }

    pub fn series(&self, name: &str, metric: &Metric) -> Series {
        let Some(Reading { axis, points, .. }) = self.by_metric.get(&key(name, metric)) else {
            return Series::default();
        };
        let point =
            |text: &str| text.split_once(',').and_then(|(step, value)| step.parse().ok().zip(value.parse().ok()));
        Series { axis: axis.clone(), points: points.split(' ').filter_map(point).collect() }
    }

    /// The runner has seen every line, so its value wins over the log's.
    pub fn value_of(&self, run: &RunStatus, name: &str, metric: &Metric) -> MetricValue {
        let of = |summary: Option<Summary>, doubt: Option<String>| MetricValue {
            value: summary.map(|summary| metric.value_of(summary)),
            doubt,
        };
        let has_succeeded = run.state == State::Succeeded;
        let cut = |is_cut: bool| {
            (has_succeeded && is_cut).then(|| match metric.from {
                MetricSource::Output => format!("`{name}` is from a log that was cut"),
                _ => format!("`{name}` is from files that are ambiguous or were not read whole"),
            })
        };
        if let Some(summary) = from_runner(run, name, metric) {
            return of(summary, cut(run.has_lost_lines));
        }
        match self.by_metric.get(&key(name, metric)).filter(|reading| reading.has_end || !has_succeeded) {
            // A value from before the end must not pass for the final one.
            None => of(None, has_succeeded.then(|| format!("the log with its `{name}` is gone"))),
            Some(reading) => {
                let needs_start = metric.needs_earlier_values() || reading.summary.is_none();
                of(reading.summary, cut(run.has_lost_lines || (!reading.has_start && needs_start)))
            }
        }
    }
}

/// Returns `None` if the runner did not look for this metric, if its record is lost, or if that is not enough.
pub fn from_runner(run: &RunStatus, name: &str, metric: &Metric) -> Option<Option<Summary>> {
    run.metrics.get(&metric.runner_name(name)).filter(|summary| summary.is_none() || !metric.needs_series())
}

pub type Metrics = [(String, Metric)];
