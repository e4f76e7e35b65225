//! Finds the containers that hold the logs of chosen runs, and reads them.

use std::collections::HashSet;
use std::sync::atomic::AtomicBool;

use indexmap::IndexMap;
use itertools::Itertools;

use super::reader::{LogItem, LogReader, OnLine};
use super::tail::Tail;
use crate::model::error::{Diagnostic, Error, ErrorKind, Result, count};
use crate::model::run::{LaunchStatus, RunStatus};

/// In bytes. `sweep logs` has the rest of a longer line.
const LONGEST_QUOTED: usize = 4000;

/// The runs that have no log to read.
#[derive(Default)]
pub struct Unread {
    pub not_started: usize,
    /// The indices of those whose container is gone.
    pub gone: HashSet<usize>,
}

/// Reads what the runs have printed so far, one container after another.
pub fn read_runs(reader: &LogReader, runs: &[&RunStatus], on_line: &OnLine<'_>) -> Result<Unread> {
    let (mut by_container, mut unread) = (IndexMap::<&str, HashSet<usize>>::new(), Unread::default());
    for run in runs {
        let has_begun = run.log_container().is_some() || run.attempts > run.member.earlier_attempts;
        match &run.container_id {
            _ if !has_begun => unread.not_started += 1,
            None => _ = unread.gone.insert(run.member.index),
            Some(container_id) => _ = by_container.entry(container_id).or_default().insert(run.member.index),
        }
    }
    for (container_id, indices) in by_container {
        if !reader.read_lines(container_id, &indices, None, on_line)? {
            unread.gone.extend(indices);
        }
    }
    Ok(unread)
}

/// Reads the log of one worker of each run. A run on one node is its own worker 0.
pub fn read_worker(
    reader: &LogReader,
    launch: &LaunchStatus,
    runs: &[&RunStatus],
    worker: usize,
    follow: bool,
    on_line: &OnLine<'_>,
) -> Result<()> {
    let missing = |name: &str| {
        Diagnostic::error(format!("there is no log of worker {worker} of {name}")).kind(ErrorKind::NotFound).hint(
            "it has not started, or its pod is gone: when one worker fails, Kubernetes removes those that still run",
        )
    };
    let mut by_container: IndexMap<&str, HashSet<usize>> = IndexMap::new();
    for run in runs {
        let workers = if run.workers.is_empty() { std::slice::from_ref(&run.container_id) } else { &run.workers };
        let container_id = workers.get(worker).ok_or_else(|| {
            let message = format!("{} has {}, counted from 0", launch.name_of(run), count(workers.len(), "worker"));
            Error::usage(Diagnostic::error(message))
        })?;
        let container_id = container_id.as_deref().ok_or_else(|| missing(&launch.name_of(run)))?;
        by_container.entry(container_id).or_default().insert(run.member.index);
    }
    let never = AtomicBool::new(false);
    let read = |(container_id, indices): (&&str, &HashSet<usize>)| -> Result<()> {
        let was_there = reader.read_lines(container_id, indices, follow.then_some(&never), on_line)?;
        if was_there { Ok(()) } else { Err(missing(container_id).into()) }
    };
    if !follow {
        return by_container.iter().try_for_each(read);
    }
    // A followed log keeps its thread to the end, so a pool of threads would not do.
    std::thread::scope(|scope| {
        let threads = by_container.iter().map(|container| scope.spawn(move || read(container))).collect_vec();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// The lines of one run or of its container, each with the run's index if it is the run's.
type Lines = Vec<(Option<usize>, Vec<u8>)>;

/// Returns a run's last lines, with long ones cut, or `None` if its log is gone.
pub fn last_lines(reader: &LogReader, run: &RunStatus, number: usize) -> Result<Option<Lines>> {
    let Some(container_id) = run.log_container() else { return Ok(None) };
    let mut tail = Tail::new(number);
    let length = reader.read(container_id, &|index| index == run.member.index, None, &mut |item| match item {
        LogItem::Line(run, text) if text.len() > LONGEST_QUOTED => {
            tail.add(run, &[&text[..LONGEST_QUOTED], "…".as_bytes()].concat())
        }
        LogItem::Line(run, text) => tail.add(run, text),
        LogItem::Record(_) | LogItem::Measured(..) => Ok(()),
    })?;
    let mut lines = Vec::new();
    tail.replay(&mut |run, text| {
        lines.push((run, text.to_vec()));
        Ok(())
    })?;
    Ok(length.map(|_| lines))
}
