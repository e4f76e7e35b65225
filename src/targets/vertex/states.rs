//! Works out the states of a job's runs from the job and its log.

use std::time::SystemTime;

use super::entries::LATE;
use super::jobs::{Description, Job};
use super::journal::Journal;
use crate::model::run::record::{Event, FAILURE_CODES, succeeded_by_exit_code};
use crate::model::run::{Member, ReasonCode, RunStatus, State};

pub struct JobView<'a> {
    pub job: &'a Job,
    pub description: &'a Description,
    /// `None` if the log was not read.
    pub journal: Option<&'a Journal>,
    pub now: SystemTime,
}

impl JobView<'_> {
    /// Returns whether the job has ended, and its log lacks the final record of a run.
    pub fn lacks_records(&self) -> bool {
        let has_final_record = |member: &Member| {
            self.journal.is_some_and(|journal| match self.job.state() {
                "SUCCEEDED" => journal.success(member.index).is_some(),
                _ => journal
                    .ending(member.index)
                    .or(journal.latest(member.index))
                    .is_some_and(|record| record.has_ended()),
            })
        };
        self.job.has_ended() && self.job.may_have_begun() && !self.description.members.iter().all(has_final_record)
    }

    pub fn has_just_ended(&self) -> bool {
        self.job.ended().is_some_and(|ended| ended.age(self.now) < LATE)
    }

    fn awaits_records(&self) -> bool {
        self.journal.is_some() && self.has_just_ended() && self.lacks_records()
    }

    pub fn is_active(&self) -> bool {
        !self.job.has_ended() || self.awaits_records()
    }

    pub fn runs(&self) -> impl Iterator<Item = RunStatus> {
        self.description.members.iter().enumerate().map(|(position, member)| self.run(position, *member))
    }

    fn run(&self, position: usize, member: Member) -> RunStatus {
        let (job, index) = (self.job, member.index);
        let queued = RunStatus {
            container_id: Some(job.id.clone()),
            restarted: self.journal.is_some_and(Journal::was_restarted),
            ..RunStatus::queued(member, self.description.header.batch.number)
        };
        let ending = match job.state() {
            "SUCCEEDED" if self.description.exit_code_is_the_runners => {
                self.journal.and_then(|journal| journal.success(index))
            }
            _ => self.journal.and_then(|journal| journal.ending(index)),
        };
        if let Some(ending) = ending {
            return queued.with_record(ending);
        }
        let record = self
            .journal
            .and_then(|journal| journal.latest(index))
            .filter(|record| !record.has_ended() || record.event == Event::Stopped);
        let run = match record {
            Some(record) => queued.with_record(record),
            None if job.may_have_begun() => RunStatus {
                state: State::Running,
                attempts: member.earlier_attempts + 1,
                started: job.start_time.or(job.create_time).map(|time| time.seconds()),
                ..queued
            },
            None => queued,
        };
        let was_stopped = record.is_some_and(|record| record.event == Event::Stopped);
        match job.state() {
            _ if job.has_ended() => self.after_the_end(run, position, was_stopped),
            "CANCELLING" if job.may_have_begun() => {
                run.inferred(State::Running, ReasonCode::Stopping, "its job is being cancelled")
            }
            "CANCELLING" => run.inferred(State::Queued, ReasonCode::Stopping, "its job is being cancelled"),
            _ if was_stopped => RunStatus { restarted: true, exit_code: None, ended: None, ..run }.inferred(
                State::Queued,
                ReasonCode::Restarting,
                "its machine was taken away",
            ),
            "QUEUED" => run.inferred(State::Queued, ReasonCode::Waiting, "waiting for quota or for machines"),
            "PENDING" if record.is_none() => {
                run.inferred(State::Starting, ReasonCode::Waiting, "its machine is being prepared")
            }
            _ => run,
        }
    }

    /// Returns the status of a run that has no record of its ending, in a job that has ended.
    fn after_the_end(&self, run: RunStatus, position: usize, was_stopped: bool) -> RunStatus {
        let Self { job, description, .. } = self;
        let code = if job.state() == "SUCCEEDED" { Some(0) } else { job.exit_code() };
        let has_succeeded = code
            .filter(|_| description.exit_code_is_the_runners)
            .and_then(|code| succeeded_by_exit_code(code, position));
        let over =
            RunStatus { ended: run.ended.or(run.started.and(job.ended()).map(|time| time.seconds())), ..run.clone() };
        if has_succeeded == Some(true) {
            return RunStatus { state: State::Succeeded, exit_code: Some(0), reason: None, recorded: false, ..over };
        }
        if self.awaits_records() && !was_stopped && job.state() != "CANCELLED" {
            return run.inferred(
                State::Running,
                ReasonCode::AwaitingLog,
                "its job has ended, and its log is still on its way",
            );
        }
        if has_succeeded == Some(false) {
            return over.inferred(State::Failed, ReasonCode::ContainerFailed, "it failed, and no log says how");
        }
        // Only a whole log shows that a run had not succeeded before its neighbours' end, or the job's.
        let ended_by_itself = code.is_some_and(|code| code == 0 || FAILURE_CODES.contains(&code));
        let was_unfinished = was_stopped
            || !job.may_have_begun()
            || description.members.len() == 1
            || self.journal.is_some_and(|journal| journal.has_beginning);
        if ended_by_itself || !was_unfinished {
            return over.inferred(
                State::Unknown,
                ReasonCode::OutcomeLost,
                "its job has ended, and no log says how this run did",
            );
        }
        let took = job.ended().zip(job.start_time).map(|(ended, started)| ended.seconds() - started.seconds());
        let (code, text, remedy) = match job.state() {
            _ if took.zip(description.timeout).is_some_and(|(took, timeout)| took >= timeout) => {
                (ReasonCode::Timeout, "its job reached its time limit".to_owned(), Some("vertex.timeout=…"))
            }
            "CANCELLED" => return RunStatus { state: State::Cancelled, reason: None, recorded: false, ..over },
            _ if job.message().contains("memory") => {
                (ReasonCode::OutOfMemory, "its container ran out of memory".to_owned(), Some("node_fraction=…"))
            }
            state if job.message().is_empty() => {
                (ReasonCode::ContainerFailed, format!("its job has ended as {state}"), None)
            }
            _ => (ReasonCode::ContainerFailed, job.message().to_owned(), None),
        };
        let remedy = remedy.map(|key| format!("sweep retry {} --set {key}", description.header.id));
        RunStatus { remedy, ..over.inferred(State::Failed, code, text) }
    }
}

#[cfg(test)]
mod tests {
    use State::*;
    use serde_json::json;

    use super::*;
    use crate::model::run::{Header, RunId};

    const KILLED: &str = "The replica workerpool0-0 exited with a non-zero status of 137.";

    /// Returns the states of two runs, `seconds` after the job's end. The log is marks, and records as `RUN EVENT`,
    /// between commas.
    fn states(state: &str, message: &str, log: &str, seconds: u64) -> Vec<State> {
        let job = json!({
            "name": "customJobs/1", "state": format!("JOB_STATE_{state}"), "error": { "message": message },
            "startTime": "1970-01-01T00:00:00Z", "endTime": "1970-01-01T00:00:00Z",
        });
        let member = |index| Member {
            index,
            id: RunId([0; 6]),
            environment_hash: 0,
            earlier_attempts: 0,
            reset_output_dir: false,
        };
        let members = vec![member(0), member(1)];
        let description =
            Description { header: Header::default(), members, timeout: None, exit_code_is_the_runners: true };
        let line = |word: &str| match word.contains(' ') {
            true => format!("#sweep/1 run={word} exit=- try=1 at=5+1"),
            false => format!("#sweep-job/1 {word}"),
        };
        let lines: Vec<String> = log.split_terminator(", ").map(line).collect();
        let journal = Journal::new(lines.iter().map(String::as_str));
        let (job, now) =
            (serde_json::from_value(job).unwrap(), SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(seconds));
        JobView { job: &job, description: &description, journal: Some(&journal), now }
            .runs()
            .map(|run| run.state)
            .collect()
    }

    #[test]
    fn a_log_that_is_late_is_waited_for_and_one_that_is_gone_leaves_unknown() {
        assert_eq!(states("FAILED", KILLED, "started, 0 running, 1 running", 5), [Running, Running]);
        assert_eq!(states("FAILED", KILLED, "started, 0 succeeded, 1 running", 500), [Succeeded, Failed]);
        assert_eq!(states("FAILED", KILLED, "", 500), [Unknown, Unknown]);
        assert_eq!(states("CANCELLED", "", "", 500), [Unknown, Unknown]);
    }

    #[test]
    fn the_exit_code_speaks_where_the_log_does_not() {
        assert_eq!(states("FAILED", "exited with a non-zero status of 65. To find", "", 500), [Failed, Succeeded]);
        assert_eq!(states("FAILED", "exited with a non-zero status of 96.", "started", 500), [Unknown, Unknown]);
        assert_eq!(states("SUCCEEDED", "", "", 500), [Succeeded, Succeeded]);
    }

    #[test]
    fn a_start_after_the_end_changes_nothing() {
        let log = "started, 0 succeeded, 1 failed, exit=66, started, 0 failed, 1 succeeded";
        assert_eq!(states("FAILED", "", log, 5), [Succeeded, Failed]);
    }

    #[test]
    fn a_preempted_run_is_queued_and_then_runs_again() {
        let log = "started, 0 failed, 1 stopped, stopped";
        assert_eq!(states("RUNNING", "", log, 0), [Failed, Queued]);
        assert_eq!(states("RUNNING", "", &format!("{log}, started, 0 cancelled, 1 running"), 0), [Failed, Running]);
        assert_eq!(states("CANCELLED", "", log, 0), [Failed, Cancelled]);
    }
}
