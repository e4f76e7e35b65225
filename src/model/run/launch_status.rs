//! A launch with the state of each of its runs.

use super::header::Header;
use super::id::run_name;
use super::status::{RunStatus, State};
use crate::model::error::Diagnostic;

/// A launch at one moment.
#[derive(Clone, Debug)]
pub struct LaunchStatus {
    /// Of the latest round.
    pub header: Header,
    /// Each run's latest round, by index.
    pub runs: Vec<RunStatus>,
    /// Whether the target is still at work on it, which it may be for a moment after its last run has ended.
    pub active: bool,
    pub notes: Vec<Diagnostic>,
}

impl LaunchStatus {
    /// From the runs of all rounds, in any order.
    pub fn new(header: Header, mut runs: Vec<RunStatus>) -> Self {
        runs.sort_by_key(|run| (run.member.index, std::cmp::Reverse(run.batch)));
        runs.dedup_by_key(|run| run.member.index);
        Self { header, runs, active: false, notes: Vec::new() }
    }

    /// Runs that the launch has, but of which nothing is left to see.
    pub fn missing(&self) -> usize {
        self.header.runs.saturating_sub(self.runs.len())
    }

    pub fn count(&self, state: State) -> usize {
        self.runs.iter().filter(|run| run.state == state).count()
            + if state == State::Unknown { self.missing() } else { 0 }
    }

    /// The most pressing state of any run: `succeeded` only if that is true of all.
    pub fn state(&self) -> State {
        let unseen = (self.missing() > 0).then_some(State::Unknown);
        self.runs.iter().map(|run| run.state).chain(unseen).min().unwrap_or(State::Unknown)
    }

    pub fn name_of(&self, run: &RunStatus) -> String {
        run_name(&self.header.sweep, run.member.index)
    }
}
