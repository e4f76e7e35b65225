//! Reads a little of a launch's logs: how its runs are doing, why they have failed, and whether their metrics are right.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, PoisonError};

use itertools::Itertools;

use super::site::Site;
use crate::analysis::results::line::uncoloured;
use crate::analysis::results::{Metrics, Reader, Survey};
use crate::engine::logs::{LogItem, LogReader};
use crate::model::error::{Diagnostic, Error, ErrorKind};
use crate::model::run::{Header, RunStatus, State};
use crate::targets::threads;

const MOST_CONTAINERS: usize = 50;
const RECENT_LINES: usize = 2000;
const MOST_SURVEYED_LINES: usize = 100_000;
const LONGEST_ERROR: usize = 300;

/// What a run's log has last said.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Latest {
    pub step: Option<f64>,
    /// By the metric's name.
    pub values: Vec<(String, f64)>,
    pub error: Option<String>,
}

/// Returns that for running and failed runs, by index. A log that cannot be read tells nothing.
pub fn latest(site: &Site<'_>, header: &Header, runs: &[RunStatus], metrics: &Metrics) -> HashMap<usize, Latest> {
    let is_wanted =
        |run: &&RunStatus| run.state == State::Failed || (run.state == State::Running && !metrics.is_empty());
    let containers = runs.iter().filter(is_wanted).filter_map(|run| Some((run.log_container()?, run))).into_group_map();
    let containers =
        containers.into_iter().sorted_by_key(|(_, runs)| runs[0].member.index).take(MOST_CONTAINERS).collect_vec();
    let (found, log) = (Mutex::new(HashMap::new()), LogReader::new(site.connection.target.clone(), header));
    _ = threads::try_for_each(&containers, |(container_id, runs)| {
        let mut log = log.clone();
        let is_recent = |run: &&RunStatus| run.state == State::Running;
        log.last_lines = runs.iter().all(is_recent).then_some(RECENT_LINES);
        let begin = |run: &&RunStatus| {
            (run.member.index, (Reader::new(metrics, run, false), Latest::default(), LastError::default()))
        };
        let (mut own, indices): (HashMap<_, _>, HashSet<_>) =
            (runs.iter().map(begin).collect(), runs.iter().map(|run| run.member.index).collect());
        log.read(container_id, &|index| indices.contains(&index), None, &mut |item| {
            let (LogItem::Line(Some(index), text) | LogItem::Measured(index, text)) = item else { return Ok(()) };
            let Some((reader, latest, error)) = own.get_mut(&index) else { return Ok(()) };
            let samples = if matches!(item, LogItem::Line(..)) {
                error.add(text);
                reader.line(text)
            } else {
                reader.measured(text).into_iter().collect()
            };
            for sample in samples {
                let name = &metrics[sample.metric].0;
                latest.values.retain(|(known, _)| known != name);
                latest.values.push((name.clone(), sample.value));
                latest.step = sample.step.or(latest.step);
            }
            Ok(())
        })?;
        let mut found = found.lock().unwrap_or_else(PoisonError::into_inner);
        for (run, (_, mut latest, error)) in runs.iter().filter_map(|run| Some((run, own.remove(&run.member.index)?))) {
            latest.values.sort_by_key(|(name, _)| metrics.iter().position(|(own, _)| own == name));
            let is_running = run.state == State::Running;
            found.insert(
                run.member.index,
                if is_running { latest } else { Latest { error: error.line(), ..Latest::default() } },
            );
        }
        Ok(())
    });
    found.into_inner().unwrap_or_else(PoisonError::into_inner)
}

/// The last line that names an error, unless much came after it, and otherwise the last of all.
#[derive(Default)]
struct LastError {
    named: Vec<u8>,
    lines_since: usize,
    last: Vec<u8>,
}

impl LastError {
    fn add(&mut self, line: &[u8]) {
        const SIGNS: [&str; 6] = ["error:", "exception:", "error(", "fatal", "panicked", "segmentation fault"];
        let line = line[..line.len().min(LONGEST_ERROR)].trim_ascii();
        if line.is_empty() {
            return;
        }
        line.clone_into(&mut self.last);
        self.lines_since += 1;
        let lower = String::from_utf8_lossy(line).to_ascii_lowercase();
        // torchrun ends each failure of a worker with one of its own.
        if SIGNS.iter().any(|sign| lower.contains(sign)) && !lower.contains("childfailederror") {
            (self.named, self.lines_since) = (line.to_vec(), 0);
        }
    }

    fn line(&self) -> Option<String> {
        let line = if self.named.is_empty() || self.lines_since > 100 { &self.last } else { &self.named };
        (!line.is_empty()).then(|| uncoloured(&String::from_utf8_lossy(line)).into_owned())
    }
}

/// What the first runs' output says about the metrics.
#[derive(Clone, Debug, Default)]
pub struct MetricAdvice {
    /// Each with its metric's position.
    pub warnings: Vec<(usize, Diagnostic)>,
    /// The names that could be metrics, in a sentence, if there is none.
    pub offer: Option<String>,
}

/// Reads the runs of one container, if possible one in which a run has succeeded.
pub fn metric_advice(site: &Site<'_>, header: &Header, runs: &[RunStatus], metrics: &Metrics) -> MetricAdvice {
    let begun = runs.iter().filter(|run| run.started.is_some()).filter_map(|run| Some((run, run.metrics_container()?)));
    let chosen = begun.clone().min_by_key(|(run, _)| run.state != State::Succeeded).filter(|_| site.has(header));
    let Some((_, container_id)) = chosen else { return MetricAdvice::default() };
    let own = begun.filter(|(_, own)| *own == container_id).map(|(run, _)| run).collect_vec();
    let mut readers: HashMap<_, _> =
        own.iter().map(|run| (run.member.index, Reader::new(metrics, run, true))).collect();
    let (indices, mut has_value): (HashSet<_>, _) = (readers.keys().copied().collect(), vec![false; metrics.len()]);
    let (mut survey, mut lines) = (Survey::default(), 0);
    let log = LogReader::new(site.connection.target.clone(), header);
    let read = log.read(container_id, &|index| indices.contains(&index), None, &mut |item| {
        let LogItem::Line(Some(index), text) = item else { return Ok(()) };
        let samples = readers.get_mut(&index).filter(|_| has_value.contains(&false)).map(|reader| reader.line(text));
        samples.into_iter().flatten().for_each(|sample| has_value[sample.metric] = true);
        lines += 1;
        let has_room = survey.add(text) && lines < MOST_SURVEYED_LINES;
        if has_room { Ok(()) } else { Err(Error { kind: ErrorKind::ClosedPipe, diagnostics: Vec::new() }) }
    });
    let lacks_value = |position: usize| {
        let (name, metric) = &metrics[position];
        let by_runner = |run: &RunStatus| run.metrics.get(&metric.runner_name(name));
        let mut succeeded = own.iter().filter(|run| run.state == State::Succeeded);
        let is_absent =
            |run: &&RunStatus| by_runner(run).map_or(matches!(read, Ok(Some(1..))), |summary| summary.is_none());
        !has_value[position] && succeeded.any(is_absent) && runs.iter().all(|run| by_runner(run).flatten().is_none())
    };
    MetricAdvice {
        warnings: survey.warnings(metrics, lacks_value),
        offer: metrics.is_empty().then(|| survey.offer()).flatten(),
    }
}
