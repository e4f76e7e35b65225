//! The state of one run, and what the runner's records mean for it.

use super::member::Member;
use super::reason::{Reason, ReasonCode};
use super::record::{Event, Record, RunnerMetrics};
use super::steering::Pruning;
use super::usage::{GpuTime, Usage};

/// The states are ordered with the most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Running,
    Starting,
    Queued,
    Failed,
    Unknown,
    Cancelled,
    Succeeded,
    /// It was stopped because it fell behind, which is no failure.
    Pruned,
}

impl State {
    pub const ALL: [Self; 8] = [
        Self::Succeeded,
        Self::Pruned,
        Self::Failed,
        Self::Cancelled,
        Self::Unknown,
        Self::Running,
        Self::Starting,
        Self::Queued,
    ];

    pub fn word(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Starting => "starting",
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Pruned => "pruned",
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
    pub batch: u32,
    pub state: State,
    pub exit_code: Option<i32>,
    pub reason: Option<Reason>,
    /// What the user can do about the reason.
    pub remedy: Option<String>,
    pub attempts: u32,
    /// Seconds since 1970.
    pub started: Option<i64>,
    pub ended: Option<i64>,
    /// The target's name for the container that holds its log.
    pub container_id: Option<String>,
    /// For a run with several workers, the container id of each worker that has one. `container_id` is then that of the
    /// first to have failed, or else of the first worker. This is not stored.
    pub workers: Vec<Option<String>>,
    /// Whether the runner recorded this state. Otherwise it is inferred from the container's state.
    pub recorded: bool,
    /// Whether its container cannot start without someone's help.
    pub stuck: bool,
    /// Whether an earlier container of this batch was lost.
    pub restarted: bool,
    /// The final values, from the record of its ending.
    pub metrics: RunnerMetrics,
    /// Whether lines of its last attempt never reached the log.
    pub has_lost_lines: bool,
    pub usage: Usage,
    /// Of its earlier batches and containers.
    pub earlier_gpu_time: GpuTime,
    /// The decision to prune it. The run may not have stopped yet, or may have ended by itself first.
    pub pruning: Option<Pruning>,
}

impl RunStatus {
    pub fn queued(member: Member, batch: u32) -> Self {
        Self {
            member,
            batch,
            state: State::Queued,
            exit_code: None,
            reason: None,
            remedy: None,
            attempts: member.earlier_attempts,
            started: None,
            ended: None,
            container_id: None,
            workers: Vec::new(),
            recorded: false,
            stuck: false,
            restarted: false,
            metrics: RunnerMetrics::default(),
            has_lost_lines: false,
            usage: Usage::default(),
            earlier_gpu_time: GpuTime::default(),
            pruning: None,
        }
    }

    /// Returns the container that holds its log, once that container has started.
    pub fn log_container(&self) -> Option<&str> {
        let may_not_have_begun =
            matches!(self.state, State::Queued | State::Starting | State::Cancelled | State::Pruned);
        let has_begun = self.recorded || self.started.is_some() || !may_not_have_begun;
        if has_begun { self.container_id.as_deref() } else { None }
    }

    /// Returns the container whose log has the run's metrics. Among workers that is always worker 0, even if another
    /// has failed.
    pub fn metrics_container(&self) -> Option<&str> {
        let shown = self.log_container()?;
        self.workers.first().map_or(Some(shown), Option::as_deref)
    }

    pub fn gpu_time(&self) -> GpuTime {
        self.earlier_gpu_time + self.usage.gpu_time
    }

    pub fn reason_code(&self) -> Option<ReasonCode> {
        self.reason.as_ref().map(|reason| reason.code)
    }

    /// Returns the reason's sentence, which is empty if there is no reason.
    pub fn reason_text(&self) -> &str {
        self.reason.as_ref().map_or("", |reason| &reason.text)
    }

    /// Returns the same run in a state that is inferred from its container, not recorded by the runner.
    pub fn inferred(self, state: State, code: ReasonCode, text: impl Into<String>) -> Self {
        Self { state, reason: Some(code.because(text)), remedy: None, recorded: false, stuck: false, ..self }
    }

    /// Returns the same run as cancelled, although the runner has not said so.
    pub fn inferred_cancelled(self) -> Self {
        Self { state: State::Cancelled, reason: None, remedy: None, recorded: false, stuck: false, ..self }
    }

    /// To its target, a pruned run is a cancelled one. Only the decision to prune it tells the two apart.
    pub fn with_pruning(self, pruning: Option<Pruning>) -> Self {
        let is_lost = matches!(
            self.reason_code(),
            Some(ReasonCode::OutcomeLost | ReasonCode::NeverMade | ReasonCode::ContainerFailed)
        );
        match (self.state, &pruning) {
            // It would have been stopped anyway, so it is no matter that its container went first.
            (State::Unknown | State::Failed, Some(_)) if is_lost => {
                Self { state: State::Pruned, reason: None, remedy: None, pruning, ..self }
            }
            (State::Cancelled, Some(_)) => Self { state: State::Pruned, reason: None, pruning, ..self },
            (State::Pruned, None) => Self { state: State::Cancelled, pruning, ..self },
            _ => Self { pruning, ..self },
        }
    }

    /// Fails the run because its container ran out of memory. No one can say which of the container's runs took it.
    pub fn out_of_memory(self, launch_id: &str) -> Self {
        let remedy = format!(
            "`sweep retry {launch_id} --set node_fraction=…` with a larger share, or `--set resources.memory=…`"
        );
        Self {
            remedy: Some(remedy),
            ..self.inferred(State::Failed, ReasonCode::OutOfMemory, "its container ran out of memory (OOMKilled)")
        }
    }

    pub fn with_record(self, record: &Record) -> Self {
        let (state, reason) = meaning(record);
        // The record of a group has no number of attempts, and no exit code.
        let has_run = matches!(record.event, Event::Succeeded | Event::Failed | Event::Timeout);
        Self {
            member: if record.has_other_code { self.member.with_other_code() } else { self.member },
            state,
            reason,
            remedy: match record.event {
                Event::Unprepared(Some(obstacle)) => Some(obstacle.remedy.to_owned()),
                _ => self.remedy,
            },
            // If the run never started, the exit code is that of `setup`.
            exit_code: record.exit_code.filter(|_| record.started.is_some() || record.event == Event::Unprepared(None)),
            attempts: record.attempt.max(self.member.earlier_attempts + u32::from(has_run)),
            started: record.started,
            ended: record.started.filter(|_| record.has_ended()).map(|started| started + record.seconds),
            has_lost_lines: record.has_lost_lines,
            usage: record.usage,
            recorded: record.event != Event::Stopped,
            metrics: if record.has_ended() { record.metrics.clone() } else { RunnerMetrics::default() },
            ..self
        }
    }
}

fn meaning(record: &Record) -> (State, Option<Reason>) {
    use super::reason::ReasonCode::*;
    let failed = |code: ReasonCode, text: &str| (State::Failed, Some(code.because(text)));
    match (record.event, record.exit_code) {
        (Event::Starting, _) => (State::Starting, Some(Preparing.because("unpacking code or running `setup`"))),
        (Event::Queued, _) => (State::Queued, None),
        (Event::Running, _) => (State::Running, None),
        (Event::Succeeded, _) => (State::Succeeded, None),
        (Event::Cancelled, _) => (State::Cancelled, None),
        (Event::Failed, Some(127)) => failed(CommandNotFound, "command not found, or a library that it needs"),
        (Event::Failed, Some(code @ 129..160)) => failed(Signal, &format!("killed by signal {}", code - 128)),
        (Event::Failed, _) => failed(ProgramFailed, "the program failed"),
        (Event::Timeout, _) => failed(Timeout, "timeout"),
        (Event::Stopped, _) => failed(ContainerFailed, "its container was stopped"),
        (Event::Unprepared(Some(obstacle)), _) => failed(NotPrepared, obstacle.reason),
        (Event::Unprepared(None), _) => failed(NotPrepared, "it never started: `setup`, the code or its folder failed"),
        (Event::Lost, _) => (State::Unknown, Some(OutcomeLost.because("the process that watched over it was killed"))),
    }
}
