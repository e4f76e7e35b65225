//! Reads the logs of a launch's containers as they appear, each in a thread of its own.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;

use indexmap::IndexMap;

use crate::analysis::results::{Reader, Sample};
use crate::engine::logs::{LogItem, LogReader};
use crate::model::error::Result;
use crate::model::run::record::Record;
use crate::model::run::{Header, Member, RunStatus};
use crate::planner::spec::metrics::Metric;
use crate::targets::target::Target;

/// Each followed log takes a thread and a connection. The others are read when their turn comes.
const MAX_FOLLOWED: usize = 200;

/// What to take from the logs.
#[derive(Clone)]
pub struct Following {
    /// Of the lines that are there at first, only this many of each run's last are read.
    pub tail: Option<usize>,
    /// The metrics whose values are wanted as they are printed.
    pub metrics: Vec<(String, Metric)>,
    /// The threads that read call this themselves, so that a slow taker slows them and no line piles up in memory.
    pub on_output: OnOutput,
}

type OnOutput = Arc<dyn Fn(&Header, Followed<'_>) -> Result<()> + Send + Sync>;

pub enum Followed<'a> {
    /// A whole line, with the index of its run unless it is the container's own.
    Line(Option<usize>, &'a [u8]),
    /// A line has given the run with this index a value, and this is all that has been read of it.
    Measured(usize, &'a Reader<'a>),
    /// The run has ended, and all its lines have come.
    Ended(&'a RunStatus, &'a Reader<'a>),
}

/// One value of a metric, as a running program printed it.
#[derive(Clone, Debug, PartialEq)]
pub struct LiveMetric {
    pub run: usize,
    /// Counts from 1. A later attempt starts its steps anew.
    pub attempt: u32,
    pub name: String,
    /// The step, iteration or epoch that the same line named.
    pub step: Option<f64>,
    pub value: f64,
}

enum Message {
    Metric(LiveMetric),
    /// The log of this container has shown the ending of the run with this index.
    Ended(String, usize),
}

pub struct Followers {
    target: Arc<dyn Target>,
    following: Following,
    is_unwanted: Arc<AtomicBool>,
    sender: Sender<Message>,
    receiver: Receiver<Message>,
    /// The containers whose logs are being read or have been.
    begun: HashSet<String>,
    threads: HashMap<String, JoinHandle<Result<()>>>,
    ended: HashSet<(String, usize)>,
}

impl Followers {
    pub fn new(target: Arc<dyn Target>, following: Following) -> Self {
        let (sender, receiver) = channel();
        let (begun, threads, ended, is_unwanted) = Default::default();
        Self { target, following, is_unwanted, sender, receiver, begun, threads, ended }
    }

    /// Starts to read the logs of `runs` that have appeared. Returns the values that were printed since the last call.
    /// If `runs` are all of the launch's, those that are handed to a container later are followed too.
    pub fn tend(&mut self, header: &Header, runs: &[&RunStatus], are_all: bool) -> Result<Vec<LiveMetric>> {
        self.threads.extract_if(|_, thread| thread.is_finished()).try_for_each(|(_, thread)| join(thread))?;
        let appeared = runs.iter().filter_map(|run| run.log_container()).filter(|id| !self.begun.contains(*id));
        let mut appeared: IndexMap<&str, Vec<RunStatus>> = appeared.map(|id| (id, Vec::new())).collect();
        appeared.truncate(MAX_FOLLOWED - self.threads.len());
        for run in runs {
            if let Some(neighbours) = run.container_id.as_deref().and_then(|id| appeared.get_mut(id)) {
                neighbours.push((*run).clone());
            }
        }
        let attempts = || Arc::new(runs.iter().map(|run| (run.member.index, run.attempts)).collect());
        let attempts = (are_all && !appeared.is_empty()).then(attempts);
        for (container_id, runs) in appeared {
            self.start(header, container_id, runs, attempts.clone());
        }

        let mut metrics = Vec::new();
        for message in self.receiver.try_iter() {
            match message {
                Message::Metric(metric) => metrics.push(metric),
                Message::Ended(container_id, run) => _ = self.ended.insert((container_id, run)),
            }
        }
        Ok(metrics)
    }

    fn start(&mut self, header: &Header, container_id: &str, runs: Vec<RunStatus>, attempts: Option<Attempts>) {
        let mut reader = LogReader::new(self.target.clone(), header);
        reader.tail = self.following.tail;
        let follower = Follower {
            header: header.clone(),
            container_id: container_id.to_owned(),
            following: self.following.clone(),
            sender: self.sender.clone(),
            attempts,
        };
        let is_unwanted = self.is_unwanted.clone();
        let thread = std::thread::spawn(move || follower.follow(&reader, &runs, &is_unwanted));
        self.begun.insert(container_id.to_owned());
        self.threads.insert(container_id.to_owned(), thread);
    }

    /// Whether the run's log has shown its ending, which may be long before its container's.
    pub fn has_shown_end(&self, run: &RunStatus) -> bool {
        run.container_id.clone().is_some_and(|container_id| self.ended.contains(&(container_id, run.member.index)))
    }

    /// Whether there is nothing more to read in the log that holds this run.
    pub fn has_read_all(&self, run: &RunStatus) -> bool {
        run.log_container().is_none_or(|id| self.begun.contains(id) && !self.threads.contains_key(id))
    }

    /// Stops reading, and waits until the lines in hand have been handed on.
    pub fn stop(&mut self) -> Result<()> {
        self.is_unwanted.store(true, Ordering::Relaxed);
        self.threads.drain().try_for_each(|(_, thread)| join(thread))
    }
}

impl Drop for Followers {
    fn drop(&mut self) {
        self.is_unwanted.store(true, Ordering::Relaxed);
    }
}

fn join(thread: JoinHandle<Result<()>>) -> Result<()> {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// The work of one thread.
struct Follower {
    header: Header,
    container_id: String,
    following: Following,
    sender: Sender<Message>,
    /// It is set if the runs that are handed to the container later are wanted too.
    attempts: Option<Attempts>,
}

/// How many attempts each run of the launch had had when a thread began, by index.
type Attempts = Arc<HashMap<usize, u32>>;

impl Follower {
    fn follow(&self, log: &LogReader, runs: &[RunStatus], is_unwanted: &AtomicBool) -> Result<()> {
        let Following { metrics, on_output, .. } = &self.following;
        let begin = |run: RunStatus| (Reader::new(metrics, &run, log.runs_resume), run);
        let mut readers: HashMap<usize, _> = runs.iter().map(|run| (run.member.index, begin(run.clone()))).collect();
        let wanted: RefCell<HashSet<usize>> = RefCell::new(readers.keys().copied().collect());
        let mut on_item = |item: LogItem<'_>| match item {
            LogItem::Line(index, text) => {
                if let Some((reader, run)) =
                    index.filter(|_| !metrics.is_empty()).and_then(|index| readers.get_mut(&index))
                {
                    let samples = reader.line(text);
                    self.send_metrics(run, samples, reader)?;
                }
                on_output(&self.header, Followed::Line(index, text))
            }
            LogItem::Measured(index, text) => {
                let Some((reader, run)) = readers.get_mut(&index) else { return Ok(()) };
                let sample = reader.measured(text);
                self.send_metrics(run, sample.into_iter().collect(), reader)
            }
            LogItem::Record(record) => {
                if !readers.contains_key(&record.run) && !self.was_handed_over(&record) {
                    return Ok(());
                }
                wanted.borrow_mut().insert(record.run);
                // The log does not tell an added run's id, and nothing that follows it needs that.
                let added =
                    || RunStatus::queued(Member { index: record.run, ..Member::default() }, self.header.batch.number);
                let (reader, run) = readers.entry(record.run).or_insert_with(|| begin(added()));
                let (run, has_ended) = (run.clone().with_record(&record), record.has_ended());
                reader.record(record);
                if has_ended && run.recorded {
                    on_output(&self.header, Followed::Ended(&run, reader))?;
                    _ = self.sender.send(Message::Ended(self.container_id.clone(), run.member.index));
                }
                Ok(())
            }
        };
        let is_wanted = |index: usize| wanted.borrow().contains(&index);
        log.read(&self.container_id, &is_wanted, Some(is_unwanted), &mut on_item).map(drop)
    }

    /// Whether a record is of a run that has come since the thread began, and not of one that a retry has taken away.
    fn was_handed_over(&self, record: &Record) -> bool {
        self.attempts
            .as_ref()
            .is_some_and(|known| known.get(&record.run).is_none_or(|attempts| record.attempt > *attempts))
    }

    fn send_metrics(&self, run: &RunStatus, samples: Vec<Sample>, reader: &Reader<'_>) -> Result<()> {
        if samples.is_empty() {
            return Ok(());
        }
        let (run, attempt) = (run.member.index, reader.attempt());
        for Sample { metric, step, value } in samples {
            let name = self.following.metrics[metric].0.clone();
            _ = self.sender.send(Message::Metric(LiveMetric { run, attempt, name, step, value }));
        }
        (self.following.on_output)(&self.header, Followed::Measured(run, reader))
    }
}
