//! Reads a run's metrics from its part of a log.

use super::line::{caught_number, uncoloured, values};
use super::reading::{Metrics, Reading, Readings, joined};
use super::series::{AXES, Collector, Series};
use crate::model::run::RunStatus;
use crate::model::run::record::{Event, Record, RunnerMetrics, Summary};
use crate::planner::spec::metrics::last_part;

/// One value that a line has given a metric.
pub struct Sample {
    /// The metric's position.
    pub metric: usize,
    /// The step, iteration or epoch that the same line named.
    pub step: Option<f64>,
    pub value: f64,
}

/// Takes one run's lines and records, in the order of the log.
pub struct Reader<'a> {
    metrics: &'a Metrics,
    /// The metrics' names, and then `AXES`.
    names: Vec<&'a str>,
    collectors: Vec<Collector>,
    /// The values in `SWEEP_METRICS_FILE`, which a runner without awk adds to the log.
    from_file: Option<Vec<Option<Summary>>>,
    /// The latest record that the log has shown.
    record: Option<Record>,
    has_lines: bool,
    saw_start: bool,
    first_attempt: u32,
}

impl<'a> Reader<'a> {
    pub fn new(metrics: &'a Metrics, run: &RunStatus) -> Self {
        Self {
            metrics,
            names: metrics.iter().map(|(name, _)| name.as_str()).chain(AXES).collect(),
            collectors: vec![Collector::default(); metrics.len()],
            from_file: None,
            record: None,
            has_lines: false,
            saw_start: false,
            first_attempt: run.member.earlier_attempts + 1,
        }
    }

    /// Returns the number of the attempt that the log has come to.
    pub fn attempt(&self) -> u32 {
        self.record.as_ref().map_or(0, |record| record.attempt).max(self.first_attempt)
    }

    /// Returns the values that this line has.
    pub fn line(&mut self, line: &[u8]) -> Vec<Sample> {
        self.has_lines = true;
        let line = String::from_utf8_lossy(line);
        let is_mentioned =
            self.metrics.iter().any(|(name, metric)| metric.pattern.is_none() && line.contains(last_part(name)));
        let line = uncoloured(&line);
        let mut found = Vec::new();
        for (position, (_, metric)) in self.metrics.iter().enumerate() {
            let matches = metric.pattern.iter().flat_map(|pattern| pattern.captures_iter(line.as_bytes()));
            // With alternatives, the group that took part need not be the first.
            let caught = matches.filter_map(|groups| groups.iter().skip(1).flatten().next());
            let numbers = caught.filter_map(|group| caught_number(str::from_utf8(group.as_bytes()).ok()?));
            found.extend(numbers.map(|value| (position, value)));
        }
        if !is_mentioned && found.is_empty() {
            return Vec::new();
        }
        let (named, steps): (Vec<_>, Vec<_>) =
            values(&line, &self.names).into_iter().partition(|(position, _)| *position < self.metrics.len());
        found.extend(named.into_iter().filter(|(position, _)| self.metrics[*position].1.pattern.is_none()));
        if let Some(from_file) = &mut self.from_file {
            for (position, value) in found {
                from_file[position] = joined(from_file[position], Some(Summary::of(value)));
            }
            return Vec::new();
        }
        let steps = steps.into_iter().filter(|(_, step)| step.is_finite());
        let step = steps.map(|(position, step)| (position - self.metrics.len(), step)).min_by_key(|(axis, _)| *axis);
        found.iter().for_each(|&(position, value)| self.collectors[position].add(value, step));
        found.into_iter().map(|(metric, value)| Sample { metric, step: step.map(|(_, step)| step), value }).collect()
    }

    pub fn record(&mut self, record: Record) {
        if self.record.as_ref().is_some_and(|known| record.rank() < known.rank()) {
            return;
        }
        // What was printed before an attempt's start is another attempt's.
        let attempt = self.record.as_ref().map(|known| known.attempt);
        if record.event == Event::Running && !record.is_repeat && attempt != Some(record.attempt) {
            self.saw_start = !self.has_lines || attempt.is_some();
            if record.attempt > self.first_attempt {
                self.collectors.fill(Collector::default());
            }
        }
        if record.event == Event::Running && attempt.is_some_and(|attempt| attempt < record.attempt) {
            self.from_file = None;
        }
        if record.precedes_metrics_file {
            self.from_file = Some(vec![None; self.metrics.len()]);
        }
        let same = self.record.take().filter(|known| known.rank() == record.rank());
        let metrics = record.metrics.clone().or_fuller(&same.map(|known| known.metrics).unwrap_or_default());
        self.record = Some(Record { metrics, ..record });
    }

    /// Returns what has been read. `run` is the status from before the log was read.
    pub fn finish(&self, run: &RunStatus) -> Readings {
        let mut readings = Readings::new(run);
        let (has_ended, from_runner) = match &self.record {
            Some(record) if record.attempt < run.attempts => return readings,
            Some(record) => (record.has_ended(), record.metrics.clone()),
            None => (false, RunnerMetrics::default()),
        };
        for (position, ((name, metric), collector)) in self.metrics.iter().zip(&self.collectors).enumerate() {
            let from_file = self.from_file.as_ref().and_then(|from_file| from_file[position]);
            let by_runner = from_runner.get(&metric.runner_name(name));
            let summary = match by_runner {
                Some(summary) if has_ended => summary,
                _ => from_file.or(joined(by_runner.flatten(), collector.summary())),
            };
            let Series { axis, points } = collector.series();
            let reading = Reading {
                summary,
                axis,
                points: Reading::write_points(&points),
                has_start: self.saw_start || by_runner.is_some() || from_file.is_some(),
                has_end: run.state.has_ended() && (has_ended || !run.recorded),
            };
            readings.insert(name, metric, reading);
        }
        readings
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::results::reading::MetricValue;
    use crate::planner::spec::metrics::{Metric, Reduce};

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
                None => _ = reader.line(line.as_bytes()),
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
