//! Reads metrics from a launch's logs, and keeps what was read in the ledger.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use itertools::Itertools;

use super::Depth;
use super::site::Site;
use crate::analysis::results::{Metrics, Reader, Readings, from_runner};
use crate::cli::commands::shared::log_printer::LogPrinter;
use crate::cli::ui;
use crate::model::error::{Diagnostic, Level, Result};
use crate::model::run::record::Record;
use crate::model::run::{Header, RunStatus};
use crate::planner::spec::metrics::Metric;

const READERS: usize = 8;

/// By the run's index. A log is fetched only if neither the runner nor an earlier reading has the answer.
pub fn readings(
    site: &Site<'_>,
    header: &Header,
    runs: &[&RunStatus],
    metrics: &Metrics,
    depth: Depth,
) -> HashMap<usize, Readings> {
    let stored = site.machine.read_ledger(|ledger| ledger.readings(&site.destination, header));
    let known = |run: &&RunStatus| Readings::stored(stored.get(&run.member.index).map(String::as_str), run);
    let mut readings: HashMap<usize, Readings> = runs.iter().map(|run| (run.member.index, known(run))).collect();
    let needs_log = |run: &&&RunStatus| {
        metrics.iter().any(|(name, metric): &(String, Metric)| {
            !readings[&run.member.index].is_complete(name, metric)
                && (depth == Depth::Series || from_runner(run, name, metric).is_none())
        })
    };
    let wanted = runs.iter().filter(needs_log).filter_map(|run| Some((run.metrics_container()?, *run)));
    let container_ids = wanted.into_group_map().into_iter().collect_vec();
    if container_ids.is_empty() || !site.has(header) {
        return readings;
    }

    let printer = LogPrinter {
        target: site.target,
        launch_id: &header.id,
        sweep: &header.sweep,
        names_runs: false,
        tail: None,
        to_stderr: true,
    };
    let fresh = read_all(&printer, &container_ids, metrics);
    let indices = fresh.iter().map(|(index, _)| *index).collect_vec();
    for (index, later) in fresh {
        readings.entry(index).and_modify(|known| known.update(later));
    }
    let changed = indices.into_iter().map(|index| (index, readings[&index].to_json()));
    site.machine.try_ledger(|ledger| ledger.note_readings(&site.destination, header, changed));
    readings
}

/// After one failure the other logs are left alone, since each could take its time to fail too.
fn read_all(
    printer: &LogPrinter<'_>,
    container_ids: &[(&str, Vec<&RunStatus>)],
    metrics: &Metrics,
) -> Vec<(usize, Readings)> {
    let (bar, has_failed) = (ui::progress("reading logs"), AtomicBool::new(false));
    bar.set_length(container_ids.len() as u64);
    let read_some = |container_ids: &[(&str, Vec<&RunStatus>)]| {
        let going = container_ids.iter().take_while(|_| !has_failed.load(Ordering::Relaxed));
        let read = going.map(|(container_id, runs)| {
            let read = read_one(printer, container_id, runs, metrics);
            has_failed.fetch_or(read.is_err(), Ordering::Relaxed);
            bar.inc(1);
            read
        });
        read.collect_vec()
    };
    let (read, failures): (Vec<_>, Vec<_>) = thread::scope(|scope| {
        let parts = container_ids.chunks(container_ids.len().div_ceil(READERS));
        let threads = parts.map(|part| scope.spawn(|| read_some(part))).collect_vec();
        let joined = threads.into_iter().map(|thread| thread.join());
        joined.flat_map(|read| read.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).partition_result()
    });
    bar.finish_and_clear();
    if let Some(failure) = failures.into_iter().flat_map(|failure| failure.diagnostics).next() {
        let message = format!("metrics may be missing, because a log cannot be read: {}", failure.message);
        ui::report(&[Diagnostic { level: Level::Warning, message, ..failure }]);
    }
    read.into_iter().flatten().collect()
}

fn read_one(
    printer: &LogPrinter<'_>,
    container_id: &str,
    runs: &[&RunStatus],
    metrics: &Metrics,
) -> Result<Vec<(usize, Readings)>> {
    let readers: HashMap<usize, _> =
        runs.iter().map(|run| (run.member.index, RefCell::new(Reader::new(metrics, run)))).collect();
    let mut on_record = |record: Record| {
        if let Some(reader) = readers.get(&record.run) {
            reader.borrow_mut().record(record);
        }
    };
    let lines =
        printer.read(container_id, &readers.keys().copied().collect(), None, 0, &mut on_record, &mut |run, line| {
            run.and_then(|run| readers.get(&run)).into_iter().for_each(|reader| reader.borrow_mut().line(line));
            Ok(())
        })?;
    let read = runs.iter().filter(|_| lines.is_some_and(|lines| lines > 0));
    Ok(read.map(|run| (run.member.index, readers[&run.member.index].borrow().finish(run))).collect())
}
