//! The state of runs, and how what is seen now combines with what was seen before.

use std::collections::BTreeMap;

use super::record::{Carried, Event, Record};
use super::{Header, Member, run_name};
use crate::error::Diagnostic;

/// The most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Running,
    Starting,
    Queued,
    Failed,
    Unknown,
    Cancelled,
    Succeeded,
}

impl State {
    pub const ALL: [Self; 7] =
        [Self::Succeeded, Self::Failed, Self::Cancelled, Self::Unknown, Self::Running, Self::Starting, Self::Queued];

    pub fn word(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Starting => "starting",
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::Unknown => "unknown",
        }
    }

    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Starting | Self::Running)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct RunStatus {
    pub member: Member,
    pub round: u32,
    pub state: State,
    pub exit_code: Option<i32>,
    pub reason: Option<String>,
    /// What the user can do about the reason.
    pub remedy: Option<String>,
    pub attempts: u32,
    /// Seconds since 1970.
    pub started: Option<i64>,
    pub ended: Option<i64>,
    /// The target's name for the container that holds its log.
    pub place: Option<String>,
    /// If the run takes several containers, the place of each one that is there; `place` is then the first to have
    /// failed, or else the first. This is not stored.
    pub workers: Vec<Option<String>>,
    /// Whether the runner said so. Otherwise it is inferred from the container's state.
    pub recorded: bool,
    /// Whether its container cannot start without someone's help.
    pub stuck: bool,
    /// Whether an earlier container of this round was lost.
    pub restarted: bool,
    /// The final values, from the record of its ending.
    pub metrics: Carried,
}

impl RunStatus {
    pub const OWN_FAILURE: &str = "the program failed";
    /// What only the runner's exit code tells.
    pub const FAILED_UNSEEN: &str = "it failed, and its pod is gone";
    pub const NEVER_MADE: &str = "its container was never made, or is gone without a trace";

    pub fn queued(member: Member, round: u32) -> Self {
        Self {
            member,
            round,
            state: State::Queued,
            exit_code: None,
            reason: None,
            remedy: None,
            attempts: member.earlier_attempts,
            started: None,
            ended: None,
            place: None,
            workers: Vec::new(),
            recorded: false,
            stuck: false,
            restarted: false,
            metrics: Carried::default(),
        }
    }

    /// The container that holds its log, once that container has started.
    pub fn log_place(&self) -> Option<&str> {
        let may_not_have_begun = matches!(self.state, State::Queued | State::Starting | State::Cancelled);
        self.place.as_deref().filter(|_| self.recorded || self.started.is_some() || !may_not_have_begun)
    }

    /// The log that has its metrics. Among workers that is always worker 0's, even if another has failed.
    pub fn metrics_place(&self) -> Option<&str> {
        let shown = self.log_place()?;
        self.workers.first().map_or(Some(shown), Option::as_deref)
    }

    /// The same run in a state that is inferred, not recorded.
    pub fn inferred(self, state: State, reason: impl Into<String>) -> Self {
        Self { state, reason: Some(reason.into()), remedy: None, recorded: false, stuck: false, ..self }
    }

    /// No one can say which of a container's runs took the memory.
    pub fn out_of_memory(self, launch_id: &str) -> Self {
        let remedy = format!(
            "`sweep retry {launch_id} --set node_fraction=…` with a larger share, or `--set resources.memory=…`"
        );
        Self { remedy: Some(remedy), ..self.inferred(State::Failed, "its container ran out of memory (OOMKilled)") }
    }

    pub fn with_record(self, record: &Record) -> Self {
        let by_signal = || {
            record
                .exit_code
                .filter(|code| (129..160).contains(code))
                .map(|code| format!("killed by signal {}", code - 128))
        };
        let (state, reason) = match record.event {
            Event::Starting => (State::Starting, Some("unpacking code or running `setup`".to_owned())),
            Event::Running => (State::Running, None),
            Event::Succeeded => (State::Succeeded, None),
            Event::Failed if record.exit_code == Some(127) => (State::Failed, Some("command not found".to_owned())),
            Event::Failed => (State::Failed, by_signal().or(Some(Self::OWN_FAILURE.to_owned()))),
            Event::Timeout => (State::Failed, Some("timeout".to_owned())),
            Event::Cancelled => (State::Cancelled, None),
            Event::Stopped => (State::Failed, Some("its container was stopped".to_owned())),
            Event::Unprepared(Some(obstacle)) => (State::Failed, Some(obstacle.reason.to_owned())),
            Event::Unprepared(None) => {
                (State::Failed, Some("it never started: `setup`, the code or its folder failed".to_owned()))
            }
            Event::Lost => (State::Unknown, Some("the process that watched over it was killed".to_owned())),
        };
        Self {
            state,
            reason,
            remedy: match record.event {
                Event::Unprepared(Some(obstacle)) => Some(obstacle.remedy.to_owned()),
                _ => self.remedy,
            },
            // Without an attempt of its own, the code is that of `setup`.
            exit_code: record.exit_code.filter(|_| record.started.is_some() || record.event == Event::Unprepared(None)),
            attempts: record.attempt.max(self.member.earlier_attempts),
            started: record.started,
            ended: record.started.filter(|_| record.has_ended()).map(|started| started + record.seconds),
            recorded: record.event != Event::Stopped,
            metrics: if record.has_ended() { record.metrics.clone() } else { Carried::default() },
            ..self
        }
    }

    /// Combines this, which was known, with what is `seen` now.
    fn update(self, seen: Self, has_output: bool) -> Self {
        if seen.round != self.round {
            return if seen.round > self.round { seen } else { self.vanished() };
        }
        // Among workers, another place need not be a later container, and the target tells of restarts itself.
        let had_begun = self.started.is_some() && self.place.is_some() && seen.workers.is_empty();
        let lost = had_begun && seen.place != self.place && (seen.place.is_some() || !seen.state.has_ended());
        let runs_again = lost && !(has_output && self.state == State::Succeeded) && self.state != State::Cancelled;
        let restarted = self.restarted || seen.restarted || lost;
        if self.state.has_ended() && !runs_again {
            // The runner's exit code is its word too, and may be about a later container than was ever seen.
            let is_last_word = seen.state == State::Succeeded
                || (self.state == State::Succeeded && seen.reason.as_deref() == Some(Self::FAILED_UNSEEN));
            let is_certain = self.recorded || self.state == State::Succeeded;
            let is_vaguer = is_certain && !(seen.recorded && seen.state.has_ended());
            let says_less = !is_last_word && (is_vaguer || (seen.state == State::Unknown && self.state != seen.state));
            let has_no_details = seen.state == self.state && seen.place.is_none() && self.place.is_some();
            if says_less || has_no_details {
                return Self { restarted, workers: seen.workers, ..self };
            }
        }
        let is_same_ending = seen.state == self.state && (!lost || seen.started == self.started);
        let metrics = if is_same_ending { seen.metrics.clone().or_fuller(&self.metrics) } else { seen.metrics.clone() };
        let attempts = seen.attempts.max(if lost || seen.recorded { 0 } else { self.attempts });
        Self { restarted, attempts, metrics, ..seen }
    }

    /// What is left to say when the target no longer has the run.
    fn vanished(self) -> Self {
        match self.state {
            state if state.has_ended() => self,
            State::Queued => self.inferred(State::Unknown, Self::NEVER_MADE),
            _ => self.inferred(State::Unknown, "its container is gone, and no outcome was seen"),
        }
    }
}

/// A launch at one moment.
#[derive(Clone, Debug)]
pub struct Report {
    /// Of the latest round.
    pub header: Header,
    /// Each run's latest round, by index.
    pub runs: Vec<RunStatus>,
    /// Whether the target is still at work on it, which it may be for a moment after its last run has ended.
    pub active: bool,
    pub notes: Vec<Diagnostic>,
}

impl Report {
    /// From the runs of all rounds, in any order.
    pub fn new(header: Header, mut runs: Vec<RunStatus>) -> Self {
        runs.sort_by_key(|run| (run.member.index, std::cmp::Reverse(run.round)));
        runs.dedup_by_key(|run| run.member.index);
        Self { header, runs, active: false, notes: Vec::new() }
    }

    /// Combines this, which was known, with what the target shows now: `None` if it has nothing.
    pub fn update(self, seen: Option<Self>) -> Self {
        let Some(seen) = seen else {
            return Self { runs: self.runs.into_iter().map(RunStatus::vanished).collect(), active: false, ..self };
        };
        let mut unmatched: BTreeMap<usize, RunStatus> =
            seen.runs.into_iter().map(|run| (run.member.index, run)).collect();
        let updated = self.runs.into_iter().map(|known| match unmatched.remove(&known.member.index) {
            Some(run) => known.update(run, seen.header.output),
            None => known.vanished(),
        });
        let mut runs: Vec<RunStatus> = updated.collect();
        runs.extend(unmatched.into_values());
        let header = if seen.header.round >= self.header.round { seen.header } else { self.header };
        Self { notes: seen.notes, active: seen.active, ..Self::new(header, runs) }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::RunId;

    fn queued() -> RunStatus {
        RunStatus::queued(Member { index: 0, id: RunId([0; 6]), stamp: 0, earlier_attempts: 0, afresh: false }, 0)
    }

    fn recorded(event: &str, pod: &str) -> RunStatus {
        let record = Record::parse(format!("#sweep/1 run=0 {event} exit=0 try=1 at=5+1").as_bytes()).unwrap();
        RunStatus { place: Some(pod.to_owned()), ..queued() }.with_record(&record)
    }

    #[test]
    fn a_recorded_ending_outlives_its_pod() {
        let guess = queued().inferred(State::Failed, "the Job failed");
        assert_eq!(recorded("succeeded", "a").update(guess.clone(), false).state, State::Succeeded);
        assert_eq!(recorded("running", "a").update(guess, false).state, State::Failed);
        assert_eq!(recorded("succeeded", "a").vanished().state, State::Succeeded);
        assert_eq!(recorded("running", "a").vanished().state, State::Unknown);
    }

    #[test]
    fn a_rotated_log_does_not_bring_a_run_back_to_life() {
        let no_record = RunStatus { place: Some("a".to_owned()), state: State::Running, ..queued() };
        assert_eq!(recorded("failed", "a").update(no_record, false).state, State::Failed);
    }

    #[test]
    fn after_a_lost_container_a_success_stands_only_with_output() {
        assert_eq!(recorded("succeeded", "a").update(queued(), true).state, State::Succeeded);
        let again = recorded("succeeded", "a").update(queued(), false);
        assert_eq!((again.state, again.restarted), (State::Queued, true));
    }

    #[test]
    fn final_values_stay_with_their_ending_and_no_other() {
        let measured = |event| RunStatus { metrics: Carried("loss=1".to_owned()), ..recorded(event, "a") };
        assert_eq!(measured("succeeded").update(recorded("succeeded", "a"), false).metrics.0, "loss=1");
        assert_eq!(measured("succeeded").update(queued(), false).metrics.0, "");
        let succeeded_unseen = RunStatus { state: State::Succeeded, ..queued() };
        assert_eq!(measured("failed").update(succeeded_unseen, false).metrics.0, "");
        let so_far = Record::parse(b"#sweep/1 run=0 running exit=- try=1 at=5+0 metrics loss=1").unwrap();
        assert_eq!(queued().with_record(&so_far).metrics.0, "");
    }

    #[test]
    fn an_older_look_does_not_bring_a_run_back_to_life() {
        assert_eq!(recorded("failed", "a").update(recorded("running", "a"), false).state, State::Failed);
    }

    #[test]
    fn the_exit_code_of_a_container_that_was_never_seen_beats_the_record_of_the_one_it_replaced() {
        let failed = queued().inferred(State::Failed, RunStatus::FAILED_UNSEEN);
        assert_eq!(recorded("succeeded", "a").update(failed, false).state, State::Failed);
        let succeeded = RunStatus { state: State::Succeeded, ..queued() };
        assert_eq!(recorded("failed", "a").update(succeeded, false).state, State::Succeeded);
    }

    #[test]
    fn an_earlier_round_never_answers_for_a_later_one() {
        let retried = RunStatus { round: 1, ..recorded("running", "b") };
        assert_eq!(retried.update(recorded("failed", "a"), false).state, State::Unknown);
    }
}
