//! Reads metrics from a launch's logs, and keeps what was read in the ledger.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, PoisonError};

use indexmap::IndexMap;
use itertools::Itertools;

use super::folder_logs::{feed, readings_in_folders};
use super::site::Site;
use crate::analysis::results::{Metrics, Reader, Readings, from_runner};
use crate::engine::event::{Event, Task};
use crate::engine::instance::{Engine, ReadsFolders};
use crate::engine::logs::{LogItem, LogReader};
use crate::model::error::{Diagnostic, Result};
use crate::model::run::{Header, RunStatus, State};
use crate::planner::spec::metrics::Metric;
use crate::targets::threads;

/// How much of each metric is wanted.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Only the value that counts. Logs are then read only for what the runner's records lack.
    Values,
    /// All its values over time.
    Series,
}

/// Returns each run's readings, by index. A log is fetched only if neither the runner nor the ledger has the answer.
/// The run's folder stands in for a container that is gone.
pub fn readings(
    site: &Site<'_>,
    header: &Header,
    runs: &[&RunStatus],
    metrics: &Metrics,
    depth: Depth,
) -> HashMap<usize, Readings> {
    let stored = site.engine.read_ledger(|ledger| ledger.readings(&site.destination, header));
    let known = |run: &RunStatus| Readings::stored(stored.get(&run.member.index).map(String::as_str), run);
    let mut readings: HashMap<usize, Readings> = runs.iter().map(|run| (run.member.index, known(run))).collect();
    let mut changed = HashSet::new();

    let mut by_container: IndexMap<&str, Vec<&RunStatus>> = IndexMap::new();
    for run in runs.iter().filter(|run| lacking(run, &readings[&run.member.index], metrics, depth).next().is_some()) {
        run.metrics_container().into_iter().for_each(|own| by_container.entry(own).or_default().push(run));
    }
    if !by_container.is_empty() && site.has(header) {
        let log = LogReader::new(site.connection.target.clone(), header);
        for (index, later) in read_all(site.engine, &log, &by_container.into_iter().collect_vec(), metrics) {
            readings.entry(index).and_modify(|known| known.update(later));
            changed.insert(index);
        }
    }

    let policy = site.engine.reads_folders;
    let may_be_in_folder = |run: &&RunStatus| {
        let known = &readings[&run.member.index];
        let is_new = |(name, metric): &(String, Metric)| !known.was_sought_in_folder(name, metric);
        run.state.has_ended()
            && run.attempts > run.member.earlier_attempts
            && !changed.contains(&run.member.index)
            && lacking(run, known, metrics, depth).any(|metric| policy == ReadsFolders::Always || is_new(metric))
    };
    let may_read = header.output && policy != ReadsFolders::Never;
    let left = runs.iter().copied().filter(|_| may_read).filter(may_be_in_folder).collect_vec();
    if !left.is_empty()
        && let Some(mut found) = readings_in_folders(site, header, &left, metrics)
    {
        for index in left.iter().map(|run| run.member.index) {
            readings.entry(index).and_modify(|known| {
                found.remove(&index).into_iter().for_each(|later| known.update(later));
                known.note_sought_in_folder(metrics);
            });
            changed.insert(index);
        }
    }
    if changed.is_empty() {
        return readings;
    }
    let changed = changed.into_iter().map(|index| (index, readings[&index].to_json()));
    site.engine.try_ledger(|ledger| ledger.note_readings(&site.destination, header, changed));
    readings
}

/// Returns the metrics of a run that only a log can tell.
fn lacking<'a>(
    run: &'a RunStatus,
    known: &'a Readings,
    metrics: &'a Metrics,
    depth: Depth,
) -> impl Iterator<Item = &'a (String, Metric)> {
    // The runner's records have no steps.
    let lacks_step = run.state == State::Pruned && run.pruning.as_ref().is_none_or(|pruning| pruning.step.is_none());
    metrics.iter().filter(move |(name, metric)| {
        !known.is_complete(name, metric)
            && (depth == Depth::Series || lacks_step || from_runner(run, name, metric).is_none())
    })
}

/// After one failure the other logs are left alone, since each could take its time to fail too.
fn read_all(
    engine: &Engine,
    log: &LogReader,
    containers: &[(&str, Vec<&RunStatus>)],
    metrics: &Metrics,
) -> Vec<(usize, Readings)> {
    let (read, listener) = (Mutex::new(Vec::new()), &engine.listener);
    let outcome = threads::try_for_each(containers, |(container_id, runs)| {
        let readings = read_one(log, container_id, runs, metrics)?;
        let mut read = read.lock().unwrap_or_else(PoisonError::into_inner);
        read.push(readings);
        listener(Event::Progress { task: Task::ReadingLogs, done: read.len(), of: containers.len() });
        Ok(())
    });
    engine.emit(Event::TaskEnded);
    if let Some(failure) = outcome.err().and_then(|error| error.diagnostics.into_iter().next()) {
        let message = format!("metrics may be missing, because a log cannot be read: {}", failure.message);
        engine.tell(Diagnostic { message, ..failure.into_warning() });
    }
    read.into_inner().unwrap_or_else(PoisonError::into_inner).into_iter().flatten().collect()
}

fn read_one(
    log: &LogReader,
    container_id: &str,
    runs: &[&RunStatus],
    metrics: &Metrics,
) -> Result<Vec<(usize, Readings)>> {
    let mut readers: HashMap<usize, _> =
        runs.iter().map(|run| (run.member.index, Reader::new(metrics, run, log.runs_resume))).collect();
    let indices: HashSet<usize> = readers.keys().copied().collect();
    let length = log.read(container_id, &|index| indices.contains(&index), None, &mut |item| {
        let run = match &item {
            LogItem::Line(Some(run), _) | LogItem::Measured(run, _) => *run,
            LogItem::Record(record) => record.run,
            LogItem::Line(None, _) => return Ok(()),
        };
        readers.entry(run).and_modify(|reader| feed(reader, item));
        Ok(())
    })?;
    if length.unwrap_or(0) == 0 {
        return Ok(Vec::new());
    }
    Ok(runs.iter().map(|run| (run.member.index, readers[&run.member.index].finish(run))).collect())
}
