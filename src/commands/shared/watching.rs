//! Waits for a launch, showing its progress, its failures as they happen and, if asked, its logs.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::thread::{Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use indicatif::ProgressBar;

use super::find::Found;
use super::log_printer::LogPrinter;
use crate::error::{Diagnostic, Diagnostics, Error, Kind, Result, count};
use crate::run::record::Record;
use crate::run::{Report, RunStatus, State};
use crate::target::interrupt;
use crate::ui;
use crate::view::status::{ending, summary, tally};

/// An image pull that failed once often works the next time.
const STUCK_FOR: Duration = Duration::from_secs(15);
/// Where there is no terminal, the least time between two lines of progress.
const LINE_INTERVAL: Duration = Duration::from_secs(5);
/// Each followed log takes a thread and a connection. The others are read when their turn comes.
const MAX_FOLLOWED: usize = 200;
const MAX_ANNOUNCED: usize = 50;
const LAST_LINES: usize = 15;

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Until {
    /// Until no run is queued or starting
    Started,
    /// Until every run has ended
    #[default]
    Finished,
}

#[derive(Default)]
pub struct Watch<'a> {
    pub until: Until,
    pub deadline: Option<Instant>,
    pub logs: Option<LogPrinter<'a>>,
    /// Only these runs, and no word of progress.
    pub only: Option<HashSet<usize>>,
    /// Whether Ctrl-C cancels a launch that is this machine's own work.
    pub owns_launch: bool,
}

/// What the threads that read logs share with the one that watches.
#[derive(Default)]
struct Shared {
    unwanted: AtomicBool,
    /// Runs, by round and index, whose ending a log has shown.
    ended: Mutex<HashSet<(u32, usize)>>,
    announced: Mutex<HashSet<(u32, usize)>>,
}

impl Shared {
    fn announce(&self, report: &Report, run: &RunStatus, bar: &ProgressBar) {
        let mut announced = self.announced.lock().unwrap_or_else(PoisonError::into_inner);
        if matches!(run.state, State::Failed | State::Unknown)
            && announced.len() < MAX_ANNOUNCED
            && announced.insert((run.round, run.member.index))
        {
            bar.suspend(|| ui::say(ending(report, run)));
        }
    }
}

impl Watch<'_> {
    /// Gives the launch as it was at the end.
    pub fn run(&self, found: &Found<'_>) -> Result<Report> {
        interrupt::defer();
        let bar = if self.logs.is_some() { ProgressBar::hidden() } else { ui::progress(&found.id) };
        let shared = Shared::default();
        let watched = std::thread::scope(|scope| {
            let mut followers =
                Followers { scope, shared: &shared, bar: &bar, begun: HashSet::new(), threads: Vec::new() };
            let watched = self.watch(found, &mut followers);
            shared.unwanted.store(
                watched.is_err()
                    || self.until == Until::Started
                    || self.has_seen_all_end(watched.as_ref().ok(), &shared),
                Ordering::Relaxed,
            );
            followers.threads.into_iter().try_for_each(join).and(watched)
        });
        bar.finish_and_clear();
        match watched {
            Err(error) if error.kind == Kind::Interrupted => Err(self.on_interrupt(found)),
            other => other,
        }
    }

    fn includes(&self, run: &RunStatus) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(&run.member.index))
    }

    /// Whether the logs have shown all of the chosen runs to their end, so that their neighbours need not be waited for.
    fn has_seen_all_end(&self, report: Option<&Report>, shared: &Shared) -> bool {
        let ended = shared.ended.lock().unwrap_or_else(PoisonError::into_inner);
        let mut runs = report.into_iter().flat_map(|report| &report.runs).filter(|run| self.includes(run));
        self.only.is_some()
            && runs.all(|run| {
                ended.contains(&(run.round, run.member.index)) || (run.state.has_ended() && run.place.is_none())
            })
    }

    fn watch<'s>(&'s self, found: &Found<'_>, followers: &mut Followers<'s, '_>) -> Result<Report> {
        let (mut last_seen, mut current) = (None, None::<Report>);
        let (mut stuck_since, mut last_line) = (None, (None::<Instant>, String::new()));
        found.target.watch(&found.id, &mut |news| {
            if interrupt::happened() {
                return Err(interrupt::error());
            }
            if let Some(seen) = news {
                let essence = Some(seen.as_ref().map(|seen| (seen.active, seen.runs.clone())));
                if essence != last_seen {
                    (current, last_seen) = (Some(found.note(seen, current.as_ref())?), essence);
                }
            }
            let is_late = self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
            let Some(report) = &current else {
                return if is_late && self.is_long_overdue() { Err(timed_out(found, None)) } else { Ok(false) };
            };
            let all_followed = self.logs.as_ref().map_or(Ok(true), |logs| followers.tend(logs, report, self))?;
            if self.only.is_none() {
                self.show_progress(report, followers, &mut last_line);
            }
            let mut runs = report.runs.iter().filter(|run| self.includes(run));
            let is_done = match self.until {
                Until::Started => runs.all(|run| !matches!(run.state, State::Queued | State::Starting)),
                Until::Finished => {
                    (!report.active && runs.all(|run| run.state.has_ended()))
                        || self.has_seen_all_end(Some(report), followers.shared)
                }
            };
            let stuck = report.runs.iter().find(|run| run.stuck && self.includes(run));
            stuck_since = stuck.map(|_| stuck_since.unwrap_or_else(Instant::now));
            match stuck.filter(|_| stuck_since.is_some_and(|since| since.elapsed() > STUCK_FOR)) {
                _ if is_done => Ok(all_followed),
                Some(run) => Err(cannot_start(report, run)),
                None if is_late => Err(timed_out(found, Some(report))),
                None => Ok(false),
            }
        })?;
        current.map_or_else(|| found.note(None, None), Ok)
    }

    /// Even a timeout of zero gets one look at the launch.
    fn is_long_overdue(&self) -> bool {
        self.deadline.is_some_and(|deadline| deadline.elapsed() > LINE_INTERVAL)
    }

    fn show_progress(&self, report: &Report, followers: &Followers<'_, '_>, last_line: &mut (Option<Instant>, String)) {
        let (bar, line) = (followers.bar, tally(report));
        // With logs, a failure is announced in its place among the lines, unless there is no log to show it.
        let unshown = report.runs.iter().filter(|run| self.logs.is_none() || !run.recorded || run.place.is_none());
        unshown.for_each(|run| followers.shared.announce(report, run, bar));
        bar.set_length(report.header.runs as u64);
        bar.set_position(report.runs.iter().filter(|run| run.state.has_ended()).count() as u64);
        bar.set_message(line.clone());
        let is_due = last_line.0.is_none_or(|at| at.elapsed() >= LINE_INTERVAL);
        if bar.is_hidden() && self.logs.is_none() && report.active && is_due && line != last_line.1 {
            ui::say(summary(report));
            *last_line = (Some(Instant::now()), line);
        }
    }

    fn on_interrupt(&self, found: &Found<'_>) -> Error {
        let id = &found.id;
        if !(self.owns_launch && found.target.ends_on_interrupt()) {
            let notice = Diagnostic::notice(format!("stopped watching; `{id}` goes on"))
                .hint(format!("`sweep cancel {id}` stops it"));
            return Error::new(Kind::Interrupted, notice);
        }
        ui::say(format!("cancelling `{id}`; its runs get their grace time"));
        let cancelled = found
            .target
            .cancel(id, None, &mut Diagnostics::default())
            .and_then(|()| found.look(crate::target::Detail::Runs));
        cancelled
            .map_or_else(|error| error, |report| Error::new(Kind::Interrupted, Diagnostic::notice(summary(&report))))
    }
}

struct Followers<'s, 'e> {
    scope: &'s Scope<'s, 'e>,
    shared: &'s Shared,
    bar: &'s ProgressBar,
    begun: HashSet<String>,
    threads: Vec<ScopedJoinHandle<'s, Result<()>>>,
}

impl<'s> Followers<'s, '_> {
    /// Starts to read the logs that have appeared, and says whether none is waiting for its turn.
    fn tend(&mut self, logs: &'s LogPrinter<'_>, report: &Report, watch: &Watch<'_>) -> Result<bool> {
        self.threads.extract_if(.., |thread| thread.is_finished()).try_for_each(join)?;
        let mut fresh: HashMap<&String, Vec<RunStatus>> = HashMap::new();
        for run in report.runs.iter().filter(|run| watch.includes(run) && run.state != State::Queued) {
            if let Some(place) = run.place.as_ref().filter(|place| !self.begun.contains(*place)) {
                fresh.entry(place).or_default();
            }
        }
        for run in report.runs.iter().filter(|run| watch.includes(run)) {
            run.place
                .as_ref()
                .and_then(|place| fresh.get_mut(place))
                .into_iter()
                .for_each(|runs| runs.push(run.clone()));
        }
        let room = MAX_FOLLOWED - self.threads.len();
        let all_begun = fresh.len() <= room;
        for (place, runs) in fresh.into_iter().take(room) {
            self.begun.insert(place.clone());
            let (place, shared, bar, announces) = (place.clone(), self.shared, self.bar, watch.only.is_none());
            let container = Report::new(report.header.clone(), runs);
            self.threads.push(self.scope.spawn(move || {
                let mut on_record = |record: Record| {
                    let Some(run) =
                        container.runs.iter().find(|run| run.member.index == record.run && record.has_ended())
                    else {
                        return;
                    };
                    let run = run.clone().with_record(&record);
                    if run.recorded {
                        announces.then(|| shared.announce(&container, &run, bar));
                        shared.ended.lock().unwrap_or_else(PoisonError::into_inner).insert((run.round, record.run));
                    }
                };
                let indices = container.runs.iter().map(|run| run.member.index).collect();
                logs.print(&place, &indices, Some(&shared.unwanted), &mut on_record).map(drop)
            }));
        }
        Ok(all_begun)
    }
}

fn join(thread: ScopedJoinHandle<'_, Result<()>>) -> Result<()> {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn timed_out(found: &Found<'_>, report: Option<&Report>) -> Error {
    let state = report.map(|report| format!(": {}", tally(report))).unwrap_or_default();
    Error::new(Kind::TimedOut, Diagnostic::error(format!("the timeout has passed, and `{}` goes on{state}", found.id)))
}

fn cannot_start(report: &Report, run: &RunStatus) -> Error {
    let error = Diagnostic::error(format!(
        "{} cannot start: {}",
        report.name_of(run),
        run.reason.as_deref().unwrap_or_default()
    ));
    let held =
        format!("the launch is still there, and may be holding GPUs: `sweep delete {}` removes it", report.header.id);
    error.maybe_hint(run.remedy.clone()).hint(held).into()
}

/// Says how the launch ended, and fails unless every run succeeded.
pub fn conclude(found: &Found<'_>, report: &Report, until: Until) -> Result<()> {
    ui::say(summary(report));
    ui::report(&report.notes);
    let unsuccessful =
        [State::Failed, State::Cancelled, State::Unknown].into_iter().map(|state| report.count(state)).sum::<usize>();
    if unsuccessful == 0 && (until == Until::Started || report.state() == State::Succeeded) {
        return Ok(());
    }
    let first =
        report.runs.iter().filter(|run| run.state == State::Failed).min_by_key(|run| (run.ended.is_none(), run.ended));
    if let Some((run, place)) = first.and_then(|run| Some((run, run.place.as_ref()?))) {
        ui::say(format!("the last lines of {}:", report.name_of(run)));
        let printer = LogPrinter { tail: Some(LAST_LINES), ..LogPrinter::beside_progress(found, &report.header.sweep) };
        // The verdict stands even if the log cannot be had.
        if !printer.print(place, &HashSet::from([run.member.index]), None, &mut drop).unwrap_or(false) {
            ui::say("(its log is gone)");
        }
    }
    let error = Diagnostic::error(format!("{unsuccessful} of {} did not succeed", count(report.header.runs, "run")));
    let retry = first.map(|run| {
        run.remedy.clone().unwrap_or_else(|| format!("`sweep retry {}` runs the failed ones again", found.id))
    });
    Err(Error::new(Kind::RunsFailed, error.hint(format!("`sweep status {}` shows each", found.id)).maybe_hint(retry)))
}
