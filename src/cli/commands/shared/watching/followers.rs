//! Reads the logs of a launch's containers as they appear, each in a thread of its own.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, PoisonError};
use std::thread::{Scope, ScopedJoinHandle};

use indexmap::IndexMap;

use super::progress::Progress;
use crate::cli::commands::shared::log_printer::LogPrinter;
use crate::model::error::Result;
use crate::model::run::record::Record;
use crate::model::run::{LaunchStatus, RunStatus};

/// Each followed log takes a thread and a connection. The others are read when their turn comes.
const MAX_FOLLOWED: usize = 200;

/// What the threads that read logs share with the one that watches.
#[derive(Default)]
pub struct Shared {
    pub unwanted: AtomicBool,
    /// Runs, by container and index, whose ending a log has shown.
    ended: Mutex<HashSet<(String, usize)>>,
}

pub struct Followers<'s, 'e> {
    scope: &'s Scope<'s, 'e>,
    shared: &'s Shared,
    progress: Option<&'s Progress>,
    begun: HashSet<String>,
    threads: HashMap<String, ScopedJoinHandle<'s, Result<()>>>,
}

impl<'s, 'e> Followers<'s, 'e> {
    pub fn new(scope: &'s Scope<'s, 'e>, shared: &'s Shared, progress: Option<&'s Progress>) -> Self {
        Self { scope, shared, progress, begun: HashSet::new(), threads: HashMap::new() }
    }

    /// Starts to read the logs of `runs` that have appeared.
    pub fn tend(&mut self, logs: &'s LogPrinter<'_>, report: &LaunchStatus, runs: &[&RunStatus]) -> Result<()> {
        self.threads.extract_if(|_, thread| thread.is_finished()).try_for_each(|(_, thread)| join(thread))?;
        let container_ids = runs
            .iter()
            .filter_map(|run| run.log_container())
            .filter(|container_id| !self.begun.contains(*container_id));
        let mut fresh: IndexMap<&str, Vec<RunStatus>> =
            container_ids.map(|container_id| (container_id, Vec::new())).collect();
        fresh.truncate(MAX_FOLLOWED - self.threads.len());
        for run in runs {
            if let Some(neighbours) = run.container_id.as_deref().and_then(|container_id| fresh.get_mut(container_id)) {
                neighbours.push((*run).clone());
            }
        }
        for (container_id, runs) in fresh {
            self.begun.insert(container_id.to_owned());
            let (own_container_id, shared, progress) = (container_id.to_owned(), self.shared, self.progress);
            let container = LaunchStatus::new(report.header.clone(), runs);
            let thread = self.scope.spawn(move || follow(logs, &own_container_id, &container, shared, progress));
            self.threads.insert(container_id.to_owned(), thread);
        }
        Ok(())
    }

    /// Whether the run's log has shown its ending, which may be long before its container's.
    pub fn has_shown_end(&self, run: &RunStatus) -> bool {
        let ended = self.shared.ended.lock().unwrap_or_else(PoisonError::into_inner);
        run.container_id.clone().is_some_and(|container_id| ended.contains(&(container_id, run.member.index)))
    }

    /// Whether there is nothing more to read in the log that holds this run.
    pub fn is_through_with(&self, run: &RunStatus) -> bool {
        run.log_container()
            .is_none_or(|container_id| self.begun.contains(container_id) && !self.threads.contains_key(container_id))
    }

    pub fn join(self) -> Result<()> {
        self.threads.into_values().try_for_each(join)
    }
}

fn follow(
    logs: &LogPrinter<'_>,
    container_id: &str,
    container: &LaunchStatus,
    shared: &Shared,
    progress: Option<&Progress>,
) -> Result<()> {
    let mut on_record = |record: Record| {
        let run = container.runs.iter().find(|run| run.member.index == record.run && record.has_ended());
        if let Some(run) = run.map(|run| run.clone().with_record(&record)).filter(|run| run.recorded) {
            progress.into_iter().for_each(|progress| progress.announce(container, &run));
            shared.ended.lock().unwrap_or_else(PoisonError::into_inner).insert((container_id.to_owned(), record.run));
        }
    };
    let indices = container.runs.iter().map(|run| run.member.index).collect();
    logs.print(container_id, &indices, Some(&shared.unwanted), &mut on_record).map(drop)
}

fn join(thread: ScopedJoinHandle<'_, Result<()>>) -> Result<()> {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
