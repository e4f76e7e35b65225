//! What has been read of one run's metrics, and how that combines with what the runner carried.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Series;
use crate::model::run::record::Summary;
use crate::model::run::{RunStatus, State};
use crate::planner::spec::metrics::{Metric, Reduce};

pub fn joined(earlier: Option<Summary>, later: Option<Summary>) -> Option<Summary> {
    earlier.into_iter().chain(later).reduce(Summary::then)
}

/// A metric is read anew when its pattern changes.
fn key(name: &str, metric: &Metric) -> String {
    metric.pattern.as_ref().map_or_else(|| name.to_owned(), |pattern| format!("{name}={pattern}"))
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
        Self { batch, attempt: attempts, container_id, started, by_metric: BTreeMap::new() }
    }

    /// What the ledger has, if it is of the attempt that counts now.
    pub fn stored(text: Option<&str>, run: &RunStatus) -> Self {
        let is_current = |stored: &Self| {
            // A run that has succeeded keeps its start in a later container. One whose pod is gone has neither.
            let is_same_container = stored.container_id == run.container_id || stored.started == run.started;
            (stored.batch, stored.attempt) == (run.batch, run.attempts) && is_same_container
        };
        text.and_then(|text| serde_json::from_str(text).ok()).filter(is_current).unwrap_or_else(|| Self::new(run))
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

    /// Whether the log has nothing to add on this metric.
    pub fn is_complete(&self, name: &str, metric: &Metric) -> bool {
        self.by_metric.get(&key(name, metric)).is_some_and(|reading| reading.has_end)
    }

    pub fn series(&self, name: &str, metric: &Metric) -> Series {
        let Some(Reading { axis, points, .. }) = self.by_metric.get(&key(name, metric)) else {
            return Series::default();
        };
        let point =
            |text: &str| text.split_once(',').and_then(|(step, value)| step.parse().ok().zip(value.parse().ok()));
        Series { axis: axis.clone(), points: points.split(' ').filter_map(point).collect() }
    }

    /// The runner has seen every line, so its word beats the log's.
    pub fn value_of(&self, run: &RunStatus, name: &str, metric: &Metric) -> MetricValue {
        let of = |summary: Option<Summary>, doubt: Option<String>| MetricValue {
            value: summary.map(|summary| metric.value_of(summary)),
            doubt,
        };
        if let Some(summary) = carried(run, name, metric) {
            return of(summary, None);
        }
        let has_succeeded = run.state == State::Succeeded;
        match self.by_metric.get(&key(name, metric)).filter(|reading| reading.has_end || !has_succeeded) {
            // A value from before the end must not pass for the final one.
            None => of(None, has_succeeded.then(|| format!("the log with its `{name}` is gone"))),
            Some(reading) => {
                let is_in_doubt = !reading.has_start && (metric.reduce == Reduce::Best || reading.summary.is_none());
                let doubt = (has_succeeded && is_in_doubt).then(|| format!("`{name}` is from a log that was cut"));
                of(reading.summary, doubt)
            }
        }
    }
}

/// `None` if the runner did not look for this metric, or its record is lost.
pub fn carried(run: &RunStatus, name: &str, metric: &Metric) -> Option<Option<Summary>> {
    run.metrics.get(name).filter(|_| metric.pattern.is_none())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::results::Reader;
    use crate::model::run::record::Record;
    use crate::model::run::{Member, RunId};
    use crate::planner::spec::metrics::Goal;

    const START: &str = "#sweep/1 run=0 running exit=- try=1 at=5+0";
    const END: &str = "#sweep/1 run=0 succeeded exit=0 try=1 at=5+9";

    fn loss(reduce: Reduce) -> [(String, Metric); 1] {
        [("loss".to_owned(), Metric { goal: Goal::Min, reduce, pattern: None })]
    }

    fn status(record: &str) -> RunStatus {
        let member =
            Member { index: 0, id: RunId([0; 6]), environment_hash: 0, earlier_attempts: 0, reset_output_dir: false };
        let queued = RunStatus { container_id: Some("pod".to_owned()), ..RunStatus::queued(member, 0) };
        queued.with_record(&Record::parse(record.as_bytes()).unwrap())
    }

    fn read(run: &RunStatus, log: &[&str]) -> Readings {
        let metrics = loss(Reduce::Last);
        let mut reader = Reader::new(&metrics, run);
        for line in log {
            match Record::parse(line.as_bytes()) {
                Some(record) => reader.record(record),
                None => reader.line(line.as_bytes()),
            }
        }
        Readings::stored(Some(&reader.finish(run).to_json()), run)
    }

    fn value_of(readings: &Readings, run: &RunStatus, reduce: Reduce) -> (Option<f64>, bool) {
        let MetricValue { value, doubt } = readings.value_of(run, "loss", &loss(reduce)[0].1);
        (value, doubt.is_some())
    }

    #[test]
    fn a_best_value_from_a_cut_log_is_in_doubt_and_a_last_one_is_not() {
        let run = status(END);
        let cut = read(&run, &["loss=2", "loss=3", END]);
        assert_eq!(value_of(&cut, &run, Reduce::Best), (Some(2.0), true));
        assert_eq!(value_of(&cut, &run, Reduce::Last), (Some(3.0), false));
        assert_eq!(value_of(&read(&run, &[START, "loss=2", END]), &run, Reduce::Best), (Some(2.0), false));
    }

    #[test]
    fn the_runners_word_beats_a_cut_log_by_either_channel() {
        let ending = format!("{END} metrics loss=3,1,9");
        for run in [status(END), status(&ending)] {
            assert_eq!(value_of(&read(&run, &["loss=3", &ending]), &run, Reduce::Best), (Some(1.0), false));
        }
    }

    #[test]
    fn a_running_run_has_the_values_that_the_runner_repeats_and_those_since() {
        let (run, repeat) = (status(START), format!("{START} metrics loss=3,1,9"));
        assert_eq!(value_of(&read(&run, &[&repeat]), &run, Reduce::Last), (Some(3.0), false));
        let readings = read(&run, &[&repeat, "loss=4"]);
        assert_eq!(value_of(&readings, &run, Reduce::Last), (Some(4.0), false));
        assert_eq!(value_of(&readings, &run, Reduce::Best), (Some(1.0), false));
    }

    #[test]
    fn a_value_from_before_the_end_is_not_the_final_one() {
        let stored = read(&status(START), &[START, "loss=2"]).to_json();
        let run = status(END);
        assert_eq!(value_of(&Readings::stored(Some(&stored), &run), &run, Reduce::Last), (None, true));
    }

    #[test]
    fn what_was_read_of_a_lost_container_is_not_its_successors() {
        let stored = read(&status(START), &[START, "loss=2"]).to_json();
        let again = RunStatus { container_id: Some("next".to_owned()), started: Some(60), ..status(START) };
        assert_eq!(value_of(&Readings::stored(Some(&stored), &again), &again, Reduce::Last), (None, false));
    }
}
