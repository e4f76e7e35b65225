//! The state of one container's runs: while it waits, while it runs, after it has ended, and once its pod is gone.

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;

use super::evidence::Evidence;
use super::job_outcome::{self, JobOutcome};
use super::restarts;
use crate::model::run::record::{Event, FAILURE_CODES, Record, Records, succeeded_by_exit_code};
use crate::model::run::{Header, ReasonCode, RunStatus, State};
use crate::targets::kubernetes::objects::{self, disruption, name, runner_end, runner_state};
use crate::targets::kubernetes::waiting;

pub struct ContainerView<'a> {
    pub header: &'a Header,
    pub job: &'a Job,
    pub job_outcome: JobOutcome,
    pub pod: Option<&'a Pod>,
    pub was_restarted: bool,
    pub records: Records,
    /// What commands have seen succeed, also in earlier pods.
    pub seen_successes: Option<&'a Records>,
    /// Whether it may have had more than one run.
    pub is_shared: bool,
    pub evidence: &'a Evidence,
}

/// Why a pod that has ended may get a successor.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Replacement {
    Certain(&'static str),
    /// It was deleted. That fails its Job, unless the Job was suspended, which may not show yet or any more.
    Possible,
}

impl ContainerView<'_> {
    pub fn is_open(&self) -> bool {
        self.job_outcome == JobOutcome::Open
            && self.pod.is_none_or(|pod| !objects::is_over(pod) || self.replacement(pod).is_some())
    }

    pub(super) fn record_of(&self, run: usize) -> Option<&Record> {
        self.seen_successes.and_then(|seen| seen.get(run)).or(self.records.get(run))
    }

    /// `position` is the run's among those that were planned for the container. One that was handed over has none.
    pub fn run(&self, base: RunStatus, position: Option<usize>) -> RunStatus {
        let record = self.records.get(base.member.index);
        let container_id = self.pod.map(|pod| name(&pod.metadata).to_owned());
        let base = RunStatus { container_id, restarted: self.was_restarted, ..base };
        if let Some(success) = self.seen_successes.and_then(|seen| seen.get(base.member.index)) {
            let container_id = base.container_id.clone().filter(|_| record.is_some());
            return RunStatus { container_id, ..base }.with_record(success);
        }
        let clue = |metadata| self.evidence.clues.get(name(metadata));
        match self.pod {
            Some(pod) if objects::is_over(pod) => match self.replacement(pod) {
                Some(replacement) => self.between_pods(pod, replacement, base, record),
                None => self.after_its_end(pod, base, record, position),
            },
            Some(pod) if objects::is_running(pod) => self.while_running(pod, base, record),
            // A Job that has ended deletes the pods that wait, so this one has news that has not arrived yet.
            Some(pod) if self.job_outcome == JobOutcome::Open || pod.metadata.deletion_timestamp.is_none() => {
                waiting::of_pod(pod, clue(&pod.metadata)).applied_to(base)
            }
            None if self.job_outcome == JobOutcome::Open => {
                waiting::of_job(self.job, clue(&self.job.metadata)).applied_to(base)
            }
            _ => self.by_job_outcome(base, position),
        }
    }

    fn while_running(&self, pod: &Pod, base: RunStatus, record: Option<&Record>) -> RunStatus {
        let run = match record.filter(|record| record.event != Event::Stopped) {
            Some(record) => base.with_record(record),
            // Its record has left the log, or has not been read. In a queue, it may just as well be waiting.
            None if (self.header.has_queues || self.header.linger > 0) && record.is_none() => base,
            None => RunStatus { state: State::Running, ..self.as_attempt(base) },
        };
        let is_stopping =
            pod.metadata.deletion_timestamp.is_some() || record.is_some_and(|record| record.event == Event::Stopped);
        if !is_stopping || run.state.has_ended() {
            return run;
        }
        let why = disruption(pod).map(|why| format!(": it was {why}")).unwrap_or_default();
        let reason = Some(ReasonCode::Stopping.because(format!("its container is being stopped{why}")));
        // Only its kubelet can say that it has stopped, and until then its Job makes no other.
        let remedy = (disruption(pod) == Some(objects::LOST_WITH_NODE))
            .then(|| "it starts again once that node is back, or has been deleted".to_owned());
        RunStatus { reason, remedy, ..run }
    }

    /// Counts an attempt for a run that has no record, in a container that has started.
    fn as_attempt(&self, base: RunStatus) -> RunStatus {
        let ended = self.pod.and_then(runner_end);
        let started = self
            .pod
            .and_then(|pod| runner_state(pod)?.running.as_ref()?.started_at.as_ref())
            .or(ended.and_then(|ended| ended.started_at.as_ref()));
        let started = started.map(|time| time.0.as_second()).filter(|seconds| *seconds > 0);
        let ended = ended.and_then(|ended| ended.finished_at.as_ref()).map(|time| time.0.as_second());
        RunStatus { attempts: base.attempts + u32::from(started.is_some()), started, ended, ..base }
    }

    pub(super) fn replacement(&self, pod: &Pod) -> Option<Replacement> {
        let exit_code = runner_end(pod).map(|ended| ended.exit_code);
        if self.job_outcome != JobOutcome::Open || exit_code == Some(0) {
            return None;
        }
        let ended_by_itself = exit_code.is_some_and(|code| FAILURE_CODES.contains(&code));
        let was_deleted = pod.metadata.deletion_timestamp.is_some();
        match disruption(pod) {
            Some(why) => Some(Replacement::Certain(why)),
            None if was_deleted && objects::is_suspended(self.job) => {
                Some(Replacement::Certain("preempted by its queue"))
            }
            None if restarts::is_replaced(self.job, pod) => {
                Some(Replacement::Certain(if was_deleted { "deleted" } else { "ended, and its Job makes another" }))
            }
            None => (was_deleted && !ended_by_itself).then_some(Replacement::Possible),
        }
    }

    fn between_pods(&self, pod: &Pod, replacement: Replacement, base: RunStatus, record: Option<&Record>) -> RunStatus {
        let stands = |record: &&Record| match record.event {
            Event::Cancelled => true,
            Event::Succeeded => self.header.output || replacement == Replacement::Possible,
            _ => false,
        };
        if let Some(record) = record.filter(stands) {
            return base.with_record(record);
        }
        let (why, restarted) = match replacement {
            Replacement::Certain(why) => (why, base.restarted || !objects::has_never_started(pod)),
            Replacement::Possible => ("deleted", base.restarted),
        };
        let why = restarts::loss(pod).unwrap_or(why.to_owned());
        let container_id = base.container_id.clone().filter(|_| replacement == Replacement::Possible);
        let again = RunStatus { restarted, container_id, ..base };
        match self.evidence.clues.get(name(&self.job.metadata)) {
            Some(clue) => clue.clone().applied_to(again),
            None => again.inferred(State::Queued, ReasonCode::Restarting, format!("its container was {why}")),
        }
    }

    fn after_its_end(&self, pod: &Pod, base: RunStatus, record: Option<&Record>, position: Option<usize>) -> RunStatus {
        let ended = runner_end(pod);
        let (exit_code, reason) = (ended.map(|ended| ended.exit_code), ended.and_then(|ended| ended.reason.as_deref()));
        let event = record.filter(|record| record.has_ended()).map(|record| record.event);
        let attempt = self.as_attempt(base.clone());
        let run = match record {
            Some(record) if event.is_some() => base.with_record(record),
            Some(record) => RunStatus { ended: attempt.ended, ..base.with_record(record) },
            None => attempt,
        };
        let was_killed = event == Some(Event::Failed) && run.exit_code == Some(137);
        if event.is_some_and(|event| event != Event::Stopped) && !(was_killed && reason == Some("OOMKilled")) {
            return run;
        }
        let failed = |why: String, remedy: Option<String>| RunStatus {
            remedy,
            ..run.clone().inferred(State::Failed, ReasonCode::ContainerFailed, why)
        };
        let lost = restarts::last_loss(self.job, pod).map(|(why, remedy)| failed(why, Some(remedy)));
        match (self.succeeded_by_exit(exit_code, position), reason) {
            (Some(true), _) => RunStatus { state: State::Succeeded, exit_code: Some(0), reason: None, ..run },
            (_, Some("StartError" | "ContainerCannotRun")) => {
                let message = objects::termination_message(pod).unwrap_or_default();
                let remedy = message.contains("/bin/sh").then(|| "the image needs a POSIX shell at /bin/sh".to_owned());
                failed(format!("its container could not start: {message}"), remedy)
            }
            _ if record.is_some_and(|record| record.event == Event::Queued) => {
                let why = reason.filter(|reason| *reason == "OOMKilled").map_or("failed", |_| "ran out of memory");
                let unstarted = || failed(format!("its container {why} before this run started"), None);
                RunStatus { ended: None, ..lost.unwrap_or_else(unstarted) }
            }
            (None, _) if event.is_none() && objects::may_be_cut(pod) && self.is_shared => run.inferred(
                State::Unknown,
                ReasonCode::OutcomeLost,
                "its container failed, and the record of this run is lost",
            ),
            (_, Some("OOMKilled")) => run.out_of_memory(&self.header.id),
            _ if event == Some(Event::Stopped) => {
                let why = if pod.metadata.deletion_timestamp.is_some() { "deleted" } else { "stopped" };
                lost.unwrap_or_else(|| {
                    failed(format!("its container was {why}{}", job_outcome::remark(self.job)), None)
                })
            }
            _ if exit_code == Some(0) => unknown_behind_entrypoint(run),
            _ if exit_code == Some(*FAILURE_CODES.end()) => run.inferred(
                State::Unknown,
                ReasonCode::OutcomeLost,
                "some of its container's runs failed, and the record of this one is lost",
            ),
            _ => {
                let why = pod_failure(pod).or(exit_code.map(|code| format!("exit code {code}")));
                let why = format!("its container failed: {}", why.as_deref().unwrap_or("no reason given"));
                lost.unwrap_or_else(|| failed(why, None))
            }
        }
    }

    /// Returns whether the run has succeeded, if the container's exit code is the runner's and says so.
    fn succeeded_by_exit(&self, exit_code: Option<i32>, position: Option<usize>) -> Option<bool> {
        succeeded_by_exit_code(exit_code.filter(|_| !self.header.entrypoint)?, position?)
    }

    /// With no pod to ask, the Job's condition may still hold the runner's exit code.
    fn by_job_outcome(&self, base: RunStatus, position: Option<usize>) -> RunStatus {
        let exit_code = job_outcome::last_exit(self.job).map(|exit| exit.code);
        let exit_code = if self.job_outcome == JobOutcome::Succeeded { Some(0) } else { exit_code };
        let attempted = RunStatus { attempts: base.attempts + 1, ..base.clone() };
        let ran_to_its_end =
            exit_code.is_some_and(|code| FAILURE_CODES.contains(&code)) || objects::is_indexed(self.job);
        let has_had_a_pod = self.job.status.as_ref().is_some_and(|status| status.failed > Some(0));
        match self.succeeded_by_exit(exit_code, position) {
            Some(true) => RunStatus { state: State::Succeeded, exit_code: Some(0), ..attempted },
            Some(false) => {
                attempted.inferred(State::Failed, ReasonCode::FailedByExitCode, "it failed, and its pod is gone")
            }
            None if self.job_outcome == JobOutcome::Succeeded => unknown_behind_entrypoint(attempted),
            // It may have succeeded beside a run that was still going, and then its results are in its folder.
            None if self.header.output && self.is_shared && has_had_a_pod => attempted.inferred(
                State::Unknown,
                ReasonCode::OutcomeLost,
                "its pod is gone, and no outcome was seen; its folder may tell",
            ),
            None if self.job_outcome != JobOutcome::Failed || !ran_to_its_end => {
                let why = format!("its Job failed, and its pod is gone{}", job_outcome::remark(self.job));
                let (lost, remedy) = restarts::last_loss_without_pod(self.job).unzip();
                RunStatus { remedy, ..base.inferred(State::Failed, ReasonCode::ContainerFailed, lost.unwrap_or(why)) }
            }
            None if self.is_shared => attempted.inferred(
                State::Unknown,
                ReasonCode::OutcomeLost,
                "its container failed, and the pod that knew about each run is gone",
            ),
            None => attempted.inferred(
                State::Failed,
                ReasonCode::ContainerFailed,
                "its container failed, and its pod is gone",
            ),
        }
    }
}

/// Marks a run as unknown because it has no record of its ending, and its entrypoint ended with 0.
pub fn unknown_behind_entrypoint(run: RunStatus) -> RunStatus {
    let run = run.inferred(
        State::Unknown,
        ReasonCode::OutcomeLost,
        "the image's entrypoint ended with exit code 0, and no record says how this run did",
    );
    RunStatus { remedy: Some("a kept entrypoint must run its arguments, as `exec \"$@\"` does".to_owned()), ..run }
}

/// Returns what ended a pod from outside the runner: its node, or an init container.
fn pod_failure(pod: &Pod) -> Option<String> {
    let status = pod.status.as_ref()?;
    let by_init = status.init_container_statuses.iter().flatten().find_map(|init| {
        let ended = init.state.as_ref()?.terminated.as_ref().filter(|ended| ended.exit_code != 0)?;
        Some(format!("the init container `{}` ended with exit code {}", init.name, ended.exit_code))
    });
    status.message.clone().or(status.reason.clone()).or(by_init.filter(|_| runner_end(pod).is_none()))
}
