//! A Job and its pods in; the state of each of its runs out. Pure.
//!
//! The runner's records count most, then the container's exit code, then the Job's verdict.
//! What none of them tells is `unknown`.

use std::collections::HashMap;

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;

use super::objects::{self, job_condition, name, pod_condition, runner_state};
use super::waiting::{self, Clue};
use crate::run::record::{Event, FAILURE_CODES, Record, Records, succeeded_by_exit_code};
use crate::run::{Header, Member, RunStatus, State};

/// What was fetched beside the objects, by the name of a pod or a Job.
#[derive(Default)]
pub struct Evidence {
    pub logs: HashMap<String, Records>,
    pub clues: HashMap<String, Clue>,
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Open,
    Succeeded,
    /// This container failed.
    Failed,
    /// The Job failed as a whole before this container had ended.
    Abandoned,
}

pub fn runs_of(
    header: &Header,
    job: &Job,
    containers: &[Vec<Member>],
    pods: &[&Pod],
    evidence: &Evidence,
) -> Vec<RunStatus> {
    let mut by_container: HashMap<usize, Vec<&Pod>> = HashMap::new();
    pods.iter().for_each(|pod| by_container.entry(objects::completion_index(pod)).or_default().push(pod));
    let status = job.status.as_ref();
    let completed = objects::index_set(status.and_then(|status| status.completed_indexes.as_ref()), containers.len());
    let failed = objects::index_set(status.and_then(|status| status.failed_indexes.as_ref()), containers.len());
    let cancelled = objects::cancelled(job);

    let mut runs = Vec::new();
    for (index, members) in containers.iter().enumerate() {
        let verdict = match (job_condition(job, "Complete"), job_condition(job, "Failed")) {
            _ if completed[index] => Verdict::Succeeded,
            _ if failed[index] => Verdict::Failed,
            (Some(_), _) if !objects::is_indexed(job) => Verdict::Succeeded,
            (_, Some(_)) if !objects::is_indexed(job) => Verdict::Failed,
            (None, None) => Verdict::Open,
            _ => Verdict::Abandoned,
        };
        let pods = by_container.get(&index).map_or(&[][..], Vec::as_slice);
        let pod = pods
            .iter()
            .copied()
            .max_by_key(|pod| (&pod.metadata.creation_timestamp, pod.metadata.deletion_timestamp.is_none()));
        // A pod that was lost may outstay the one that replaced it.
        let pod =
            pod.filter(|pod| verdict == Verdict::Open || verdict == Verdict::Abandoned || disruption(pod).is_none());
        let container =
            Container { header, job, verdict, pod, records: records_of(pod, evidence), size: members.len(), evidence };
        for (position, member) in members.iter().enumerate() {
            let base = RunStatus {
                place: pod.map(|pod| name(&pod.metadata).to_owned()),
                restarted: pods.len() > 1,
                ..RunStatus::queued(*member, header.round)
            };
            let run = container.run(base, position);
            let is_cancelled =
                !cancelled.is_empty() && (cancelled.contains("all") || cancelled.contains(&*member.index.to_string()));
            runs.push(if is_cancelled { as_cancelled(run) } else { run });
        }
    }
    runs
}

/// An ending that the runner recorded stands: the run may have beaten the cancel to it.
fn as_cancelled(run: RunStatus) -> RunStatus {
    match run.state {
        State::Running => RunStatus { reason: Some("being cancelled".to_owned()), ..run },
        State::Succeeded | State::Cancelled => run,
        State::Failed if run.recorded => run,
        _ => RunStatus { reason: None, ..run.inferred(State::Cancelled, "") },
    }
}

fn records_of(pod: Option<&Pod>, evidence: &Evidence) -> Records {
    let mut records = pod.and_then(|pod| evidence.logs.get(name(&pod.metadata))).cloned().unwrap_or_default();
    records.read(pod.and_then(termination_message).unwrap_or_default().as_bytes());
    records
}

pub fn termination_message(pod: &Pod) -> Option<&str> {
    runner_state(pod)?.terminated.as_ref()?.message.as_deref()
}

/// The kubelet keeps only the last 4,096 bytes of a termination message.
pub fn may_be_cut(pod: &Pod) -> bool {
    termination_message(pod).is_some_and(|message| message.len() > 4000)
}

fn disruption(pod: &Pod) -> Option<&'static str> {
    Some(match pod_condition(pod, "DisruptionTarget", "True")?.reason.as_deref() {
        Some("PreemptionByScheduler") => "preempted",
        Some("DeletionByTaintManager" | "DeletionByPodGC") => "lost with its node",
        _ => "evicted",
    })
}

struct Container<'a> {
    header: &'a Header,
    job: &'a Job,
    verdict: Verdict,
    pod: Option<&'a Pod>,
    records: Records,
    size: usize,
    evidence: &'a Evidence,
}

impl Container<'_> {
    fn run(&self, base: RunStatus, position: usize) -> RunStatus {
        let record = self.records.get(base.member.index);
        let recorded = record.map_or_else(|| base.clone(), |record| base.clone().with_record(record));
        let clue = |metadata| self.evidence.clues.get(name(metadata));
        match self.pod {
            Some(pod) if objects::is_over(pod) => self.after(pod, base, recorded, record, position),
            Some(pod) if objects::is_running(pod) => match record {
                Some(record) if record.event == Event::Stopped => {
                    base.inferred(State::Running, "its container is being stopped")
                }
                Some(_) => recorded,
                None => RunStatus { state: State::Running, ..self.as_attempt(base) },
            },
            Some(pod) if self.verdict == Verdict::Open => waiting::of_pod(pod, clue(&pod.metadata)).applied_to(base),
            None if self.verdict == Verdict::Open => {
                waiting::of_job(self.job, clue(&self.job.metadata)).applied_to(base)
            }
            _ => self.by_verdict(base, position),
        }
    }

    /// A run without a record, in a container that has started.
    fn as_attempt(&self, base: RunStatus) -> RunStatus {
        let state = self.pod.and_then(runner_state);
        let ended = state.and_then(|state| state.terminated.as_ref());
        let started = state
            .and_then(|state| state.running.as_ref()?.started_at.as_ref())
            .or(ended.and_then(|ended| ended.started_at.as_ref()));
        let started = started.map(|time| time.0.as_second()).filter(|seconds| *seconds > 0);
        let ended = ended.and_then(|ended| ended.finished_at.as_ref()).map(|time| time.0.as_second());
        RunStatus { attempts: base.attempts + u32::from(started.is_some()), started, ended, ..base }
    }

    /// Why the Job will make another pod in place of this one, if it will.
    fn comeback(&self, pod: &Pod, exit_code: Option<i32>) -> Option<&'static str> {
        let spec = self.job.spec.as_ref().filter(|_| self.verdict == Verdict::Open && exit_code != Some(0))?;
        let has_backoff = spec.backoff_limit_per_index.or(spec.backoff_limit) != Some(0);
        let is_final = !objects::is_indexed(self.job) && exit_code.is_some_and(|code| FAILURE_CODES.contains(&code));
        disruption(pod)
            .or(objects::is_suspended(self.job).then_some("preempted by its queue"))
            .or(pod.metadata.deletion_timestamp.as_ref().filter(|_| !is_final).map(|_| "deleted"))
            .or((has_backoff && !is_final).then_some("ended"))
    }

    fn after(
        &self,
        pod: &Pod,
        base: RunStatus,
        recorded: RunStatus,
        record: Option<&Record>,
        position: usize,
    ) -> RunStatus {
        let ended = runner_state(pod).and_then(|state| state.terminated.as_ref());
        let (exit_code, reason) = (ended.map(|ended| ended.exit_code), ended.and_then(|ended| ended.reason.as_deref()));
        let event = record.filter(|record| record.has_ended()).map(|record| record.event);
        if let Some(why) = self.comeback(pod, exit_code) {
            let stands = event == Some(Event::Cancelled) || (event == Some(Event::Succeeded) && self.header.output);
            let again = RunStatus { restarted: true, place: None, ..base };
            return if stands { recorded } else { again.inferred(State::Queued, format!("its container was {why}")) };
        }
        let was_killed = event == Some(Event::Failed) && recorded.exit_code == Some(137);
        if event.is_some_and(|event| event != Event::Stopped) && !(was_killed && reason == Some("OOMKilled")) {
            return recorded;
        }
        let run = if record.is_some() {
            RunStatus { ended: self.as_attempt(base).ended, ..recorded }
        } else {
            self.as_attempt(base)
        };
        let failed =
            |why: String, remedy: Option<String>| RunStatus { remedy, ..run.clone().inferred(State::Failed, why) };
        match (exit_code.and_then(|code| succeeded_by_exit_code(code, position)), reason) {
            (Some(true), _) => RunStatus { state: State::Succeeded, exit_code: Some(0), reason: None, ..run },
            _ if event.is_none() && may_be_cut(pod) && record.is_none() && self.size > 1 => {
                run.inferred(State::Unknown, "its container failed, and the record of this run is lost")
            }
            (_, Some("OOMKilled")) => {
                let remedy = format!(
                    "sweep retry {} --set node_fraction=… (a larger one), or --set resources.memory=…",
                    self.header.id
                );
                failed("its container ran out of memory (OOMKilled)".to_owned(), Some(remedy))
            }
            (_, Some("StartError" | "ContainerCannotRun")) => failed(
                format!("its container could not start: {}", termination_message(pod).unwrap_or_default()),
                Some("the image needs a POSIX shell at /bin/sh".to_owned()),
            ),
            _ if event == Some(Event::Stopped) => {
                failed(format!("its container was stopped{}", self.job_reason()), None)
            }
            _ if exit_code == Some(*FAILURE_CODES.end()) => {
                run.inferred(State::Unknown, "some of its container's runs failed, and the record of this one is lost")
            }
            _ => {
                let status =
                    pod.status.as_ref().and_then(|status| status.message.as_deref().or(status.reason.as_deref()));
                let why = status.map(str::to_owned).or(exit_code.map(|code| format!("exit code {code}")));
                failed(format!("its container failed: {}", why.as_deref().unwrap_or("no reason given")), None)
            }
        }
    }

    fn job_reason(&self) -> String {
        let condition = job_condition(self.job, "Failed").or(job_condition(self.job, "FailureTarget"));
        condition
            .and_then(|condition| {
                Some(format!(" ({}: {})", condition.reason.as_ref()?, condition.message.as_deref().unwrap_or_default()))
            })
            .unwrap_or_default()
    }

    /// With no pod to ask, the Job's condition may still hold the runner's exit code.
    fn by_verdict(&self, base: RunStatus, position: usize) -> RunStatus {
        let message = job_condition(self.job, "Failed").and_then(|condition| condition.message.as_deref());
        let exit_code =
            message.and_then(|message| message.split_once("failed with exit code ")?.1.split(' ').next()?.parse().ok());
        let exit_code = if self.verdict == Verdict::Succeeded { Some(0) } else { exit_code };
        let attempted = RunStatus { attempts: base.attempts + 1, ..base.clone() };
        let ran_to_its_end =
            exit_code.is_some_and(|code| FAILURE_CODES.contains(&code)) || objects::is_indexed(self.job);
        match exit_code.and_then(|code| succeeded_by_exit_code(code, position)) {
            Some(true) => RunStatus { state: State::Succeeded, exit_code: Some(0), ..attempted },
            Some(false) => attempted.inferred(State::Failed, "it failed, and its pod is gone"),
            None if self.verdict == Verdict::Failed && ran_to_its_end && self.size > 1 => attempted
                .inferred(State::Unknown, "some of its container's runs failed, and the pod that knew which is gone"),
            None => base.inferred(State::Failed, format!("its Job failed, and its pod is gone{}", self.job_reason())),
        }
    }
}
