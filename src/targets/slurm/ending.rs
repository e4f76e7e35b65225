//! Why a job has ended before its runs, from all that may tell: `squeue`, the job's own marks, and Slurm's lines in its log.

use super::journal::Journal;
use super::queue::Task;
use crate::model::run::{ReasonCode, RunStatus, State};

/// Returns Slurm's own lines among the last of a log. The runner starts each line of a run with the run's name.
fn remarks(log_end: &str) -> impl DoubleEndedIterator<Item = &str> {
    // Newer versions put the time before theirs, as in `[2025-06-01T12:00:00.000] error: …`.
    let is_of_a_run = |line: &&str| {
        let name = line.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        name.is_some_and(|(name, _)| {
            !name.chars().all(|c| c.is_ascii_digit() || "-T:.".contains(c)) || !name.contains(':')
        })
    };
    log_end.lines().filter(move |line| !is_of_a_run(line))
}

/// Returns what Slurm has said of the job's memory, if it ran out.
pub fn memory_message(task: Option<&Task>, log_end: &str) -> Option<String> {
    let is_about_memory = |line: &&str| ["oom_kill", "oom-kill", "memory limit"].iter().any(|word| line.contains(word));
    let mut lines = remarks(log_end).filter(is_about_memory);
    let line =
        lines.next().map(|line| line.rsplit("error: ").next().unwrap_or(line).trim().chars().take(200).collect());
    line.or_else(|| task.filter(|task| task.state == "OUT_OF_MEMORY").map(|task| task.state.clone()))
}

#[derive(Debug, PartialEq)]
pub enum Ending {
    OutOfMemory(String),
    TimeLimit,
    /// It stopped its runs before the time limit, and has used up its continuations.
    NoMoreContinuations,
    NotRequeued,
    Preempted,
    NodeFailed,
    Cancelled,
    /// Slurm could not start the batch script, or that could not write its first mark.
    CouldNotStart,
    NeverStarted,
    /// The text says how.
    Failed(String),
    Unknown,
}

impl Ending {
    pub fn of(task: Option<&Task>, journal: &Journal, log_end: Option<&str>) -> Self {
        let (state, cause) = (task.map_or("", |task| &task.state), journal.cause.as_deref().unwrap_or_default());
        let remark = log_end.and_then(|log| remarks(log).rfind(|line| line.contains("*** JOB "))).unwrap_or_default();
        if let Some(message) = memory_message(task, log_end.unwrap_or_default()) {
            return Self::OutOfMemory(message);
        }
        match (state, cause) {
            ("CANCELLED", _) => Self::Cancelled,
            (_, "limit") => Self::NoMoreContinuations,
            (_, "not-requeued") => Self::NotRequeued,
            ("TIMEOUT" | "DEADLINE", _) => Self::TimeLimit,
            ("PREEMPTED", _) => Self::Preempted,
            ("NODE_FAIL" | "BOOT_FAIL", _) => Self::NodeFailed,
            ("FAILED", _) if journal.starts == 0 => Self::CouldNotStart,
            ("", "continued") => Self::Cancelled,
            ("", _) if remark.contains("DUE TO TIME LIMIT") => Self::TimeLimit,
            ("", _) if remark.contains("CANCELLED") && !remark.contains("DUE TO") => Self::Cancelled,
            ("", _) if remark.contains("DUE TO PREEMPTION") || cause == "preempted" => Self::Preempted,
            ("", _) if remark.contains("DUE TO NODE FAILURE") => Self::NodeFailed,
            ("", _) if remark.contains("DUE TO JOB REQUEUE") => Self::Cancelled,
            ("", _) if journal.starts == 0 && log_end.is_none() => Self::NeverStarted,
            ("", _) if journal.starts == 0 => Self::CouldNotStart,
            _ => match (journal.exit_code, task) {
                (Some(143), _) => Self::Failed("its job was stopped".to_owned()),
                (Some(code @ (1..65 | 97..)), _) => Self::Failed(format!("its container ended with exit code {code}")),
                (None, Some(task)) if task.signal > 0 => {
                    Self::Failed(format!("its job was killed by signal {}", task.signal))
                }
                _ => Self::Unknown,
            },
        }
    }

    /// Returns the status of a run that has no ending of its own.
    pub fn apply(&self, run: RunStatus, launch_id: &str, has_output: bool) -> RunStatus {
        use ReasonCode::*;
        let retry = |sets: &str| Some(format!("`sweep retry {launch_id}{sets}`"));
        let (state, code, text, remedy) = match self {
            Self::OutOfMemory(message) => return out_of_memory(run, message, launch_id),
            Self::TimeLimit if has_output => (State::Failed, Timeout, "its job reached its time limit", retry("")),
            Self::TimeLimit => {
                let remedy =
                    format!("`sweep retry {launch_id} --set slurm.time=…`; with `output`, runs go on in the next job");
                (State::Failed, Timeout, "its job reached its time limit", Some(remedy))
            }
            Self::NoMoreContinuations => {
                let remedy =
                    format!("`sweep retry {launch_id}` goes on from there; `slurm.continuations` allows more jobs");
                (State::Failed, Timeout, "its last job reached its time limit", Some(remedy))
            }
            Self::NotRequeued => {
                (State::Failed, Timeout, "its job reached its time limit, and Slurm would not requeue it", retry(""))
            }
            Self::Preempted => {
                (State::Failed, ContainerFailed, "its job was preempted, and did not come back", retry(""))
            }
            Self::NodeFailed => {
                (State::Failed, ContainerFailed, "its node failed, and its job did not come back", retry(""))
            }
            Self::Cancelled => (State::Cancelled, Stopping, "its job was cancelled in Slurm", None),
            Self::CouldNotStart => {
                let remedy = "`sweep logs` may say why; the nodes must be able to write to `slurm.folder`";
                (State::Failed, ContainerFailed, "its job could not start", Some(remedy.to_owned()))
            }
            Self::NeverStarted => {
                let remedy = "unless someone has cancelled it, check that the nodes can write to `slurm.folder`";
                (State::Cancelled, NeverStarted, "its job left Slurm's queue without a log", Some(remedy.to_owned()))
            }
            Self::Failed(how) => (State::Failed, ContainerFailed, how.as_str(), None),
            Self::Unknown => {
                (State::Unknown, OutcomeLost, "its job has ended, and no record says how this run did", None)
            }
        };
        RunStatus { remedy, ..run.inferred(state, code, text) }
    }
}

pub fn out_of_memory(run: RunStatus, message: &str, launch_id: &str) -> RunStatus {
    let reason = ReasonCode::OutOfMemory.because(format!("its job ran out of memory ({message})"));
    RunStatus { reason: Some(reason), recorded: run.recorded && run.state.has_ended(), ..run.out_of_memory(launch_id) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_tells_the_cause_once_slurm_has_forgotten_the_job() {
        let journal = Journal::parse("#sweep-job/1 started 7_0 a\n#sweep-job/1 exit=143 stopped\n");
        let ending = |log: &str| Ending::of(None, &journal, Some(log));
        assert_eq!(
            ending("slurmstepd: error: *** JOB 7 ON a CANCELLED AT 2026 DUE TO TIME LIMIT ***"),
            Ending::TimeLimit
        );
        assert_eq!(ending("[2026-01-01T00:00:00.000] error: *** JOB 7 ON a CANCELLED AT 2026 ***"), Ending::Cancelled);
        assert_eq!(
            ending("slurmstepd: error: Detected 1 oom_kill event"),
            Ending::OutOfMemory("Detected 1 oom_kill event".into())
        );
        assert_eq!(
            ending("[lr-001] slurmstepd: error: Detected 1 oom_kill event"),
            Ending::Failed("its job was stopped".into())
        );
    }
}
