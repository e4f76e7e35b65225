//! What the runner has said in one job's log, over all the times that the service started it.

use crate::model::run::record::{Event, Record, Records};

/// `templates/runner/vertex.sh` prints these lines.
const MARK: &str = "#sweep-job/1 ";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark {
    Started,
    /// It was told to stop.
    Stopped,
    /// It ended by itself.
    Exited,
}

impl Mark {
    pub fn parse(line: &str) -> Option<Self> {
        match line.strip_prefix(MARK)? {
            "started" => Some(Self::Started),
            "stopped" => Some(Self::Stopped),
            word => word.starts_with("exit=").then_some(Self::Exited),
        }
    }
}

#[derive(Default)]
struct RunnerStart {
    records: Records,
    end: Option<Mark>,
}

#[derive(Default)]
pub struct Journal {
    starts: Vec<RunnerStart>,
    /// Whether the log still has its beginning, so that what it lacks was never said.
    pub has_beginning: bool,
}

impl Journal {
    /// Reads lines in the order in which they were written.
    pub fn new<'a>(lines: impl Iterator<Item = &'a str>) -> Self {
        let mut journal = Self::default();
        for line in lines.filter(|line| line.starts_with("#sweep")) {
            let mark = Mark::parse(line);
            if journal.starts.is_empty() {
                journal.has_beginning = mark == Some(Mark::Started);
            }
            if journal.starts.is_empty() || mark == Some(Mark::Started) {
                journal.starts.push(RunnerStart::default());
            }
            let Some(start) = journal.starts.last_mut() else { continue };
            start.records.read_line(line.as_bytes());
            if matches!(mark, Some(Mark::Stopped | Mark::Exited)) {
                start.end = mark;
            }
        }
        journal
    }

    /// Returns the starts up to the first in which the runner ended by itself. The service is about to kill any later
    /// one.
    fn counted(&self) -> &[RunnerStart] {
        let finished = self.starts.iter().position(|start| start.end == Some(Mark::Exited));
        &self.starts[..finished.map_or(self.starts.len(), |position| position + 1)]
    }

    pub fn was_restarted(&self) -> bool {
        self.counted().len() > 1
    }

    /// Returns the latest record in which the run ended by itself, and was not stopped or cancelled.
    pub fn ending(&self, run: usize) -> Option<&Record> {
        // `cancelled` is how a later start passes over a run that has failed before.
        let is_own =
            |record: &&Record| record.has_ended() && !matches!(record.event, Event::Stopped | Event::Cancelled);
        self.counted().iter().rev().find_map(|start| start.records.get(run).filter(is_own))
    }

    /// Returns the run's record in the latest start.
    pub fn latest(&self, run: usize) -> Option<&Record> {
        self.counted().last()?.records.get(run).filter(|record| record.event != Event::Cancelled)
    }

    /// Returns the run's record of success in the very last start. A job's own success refers to that start.
    pub fn success(&self, run: usize) -> Option<&Record> {
        self.starts.last()?.records.get(run).filter(|record| record.event == Event::Succeeded)
    }
}
