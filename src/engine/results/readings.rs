//! Reads metrics from a launch's logs, and keeps what was read in the ledger.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, PoisonError};

use indexmap::IndexMap;
use itertools::Itertools;

use super::site::Site;
use crate::analysis::results::{Metrics, Reader, Readings, from_runner};
use crate::engine::event::{Event, Task};
use crate::engine::instance::Engine;
use crate::engine::logs::{LogItem, LogReader};
use crate::model::error::{Diagnostic, Result};
use crate::model::run::{Header, RunStatus, State};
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
pub fn readings(
    site: &Site<'_>,
    header: &Header,
    runs: &[&RunStatus],
    metrics: &Metrics,
    depth: Depth,
) -> HashMap<usize, Readings> {
    let stored = site.engine.read_ledger(|ledger| ledger.readings(&site.destination, header));
    let mut readings = HashMap::new();
    let mut by_container: IndexMap<&str, Vec<&RunStatus>> = IndexMap::new();
    for run in runs {
        let known = Readings::stored(stored.get(&run.member.index).map(String::as_str), run);
        // The runner's records have no steps.
        let lacks_step =
            run.state == State::Pruned && run.pruning.as_ref().is_none_or(|pruning| pruning.step.is_none());
        let needs_log = metrics.iter().any(|(name, metric)| {
            !known.is_complete(name, metric)
                && (depth == Depth::Series || lacks_step || from_runner(run, name, metric).is_none())
        });
        if needs_log && let Some(container_id) = run.metrics_container() {
            by_container.entry(container_id).or_default().push(run);
        }
        readings.insert(run.member.index, known);
    }
    if by_container.is_empty() || !site.has(header) {
        return readings;
    }

    let log = LogReader::new(site.connection.target.clone(), header);
    let mut changed = Vec::new();
    for (index, later) in read_all(site.engine, &log, &by_container.into_iter().collect_vec(), metrics) {
        readings.entry(index).and_modify(|known| known.update(later));
        changed.push(index);
    }
    let changed = changed.into_iter().map(|index| (index, readings[&index].to_json()));
    site.engine.try_ledger(|ledger| ledger.note_readings(&site.destination, header, changed));
    readings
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
        match item {
            LogItem::Line(Some(run), line) => _ = readers.entry(run).and_modify(|reader| _ = reader.line(line)),
            LogItem::Measured(run, text) => _ = readers.entry(run).and_modify(|reader| _ = reader.measured(text)),
            LogItem::Record(record) => _ = readers.entry(record.run).and_modify(|reader| reader.record(record)),
            LogItem::Line(None, _) => {}
        }
        Ok(())
    })?;
    if length.unwrap_or(0) == 0 {
        return Ok(Vec::new());
    }
    Ok(runs.iter().map(|run| (run.member.index, readers[&run.member.index].finish(run))).collect())
}
