//! The state of a run that has several workers. It does no I/O.
//!
//! It has succeeded when all of them have, in one attempt. It has failed only when its JobSet has, since
//! until then the set may restart.

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;

use crate::model::run::{Header, Member, ReasonCode, RunStatus, State};
use crate::targets::kubernetes::objects::{self, annotation, name};
use crate::targets::kubernetes::render::jobset::{JOB_INDEX, JOB_NAME, RESTART};
use crate::targets::kubernetes::states::{self, Evidence};
use crate::targets::kubernetes::waiting;

#[derive(Clone)]
pub struct Gang {
    /// The replicated job with the runners. Any other has servers that the run needs.
    pub job: String,
    pub workers: usize,
    pub per_job: usize,
    pub restarts: u32,
}

struct Worker<'a> {
    number: usize,
    pod: &'a Pod,
    /// The run's status as if this were its only worker.
    run: RunStatus,
}

fn number(pod: &Pod, key: &str) -> u32 {
    annotation(&pod.metadata, key).and_then(|text| text.parse().ok()).unwrap_or(0)
}

impl Worker<'_> {
    fn is_being_deleted(&self) -> bool {
        self.pod.metadata.deletion_timestamp.is_some()
    }

    /// Returns this worker's status as the whole run's, with the worker's number in the reason.
    fn status_for_run(&self) -> RunStatus {
        let reason = self.run.reason.as_ref().map(|reason| {
            let code = match reason.code {
                ReasonCode::ProgramFailed | ReasonCode::FailedByExitCode => ReasonCode::WorkerFailed,
                code => code,
            };
            code.because(format!("worker {}: {reason}", self.number))
        });
        RunStatus { reason, ..self.run.clone() }
    }
}

/// A worker that failed by itself comes before those that were stopped because of it.
fn first_to_fail<'a>(workers: &'a [Worker<'a>]) -> Option<&'a Worker<'a>> {
    let failed = workers.iter().filter(|worker| matches!(worker.run.state, State::Failed | State::Unknown));
    failed.min_by_key(|worker| {
        (worker.is_being_deleted() && !worker.run.recorded, worker.run.ended.is_none(), worker.run.ended)
    })
}

impl Gang {
    pub fn run(&self, header: &Header, set: &Job, member: Member, pods: &[&Pod], evidence: &Evidence) -> RunStatus {
        // Sets and pods are fetched apart, so either may be the first to show a restart.
        let restarts = pods.iter().map(|pod| number(pod, RESTART)).fold(self.restarts, u32::max);
        let (runners, servers): (Vec<&Pod>, Vec<&Pod>) = (pods.iter().filter(|pod| number(pod, RESTART) == restarts))
            .partition(|pod| annotation(&pod.metadata, JOB_NAME) == Some(&self.job));
        let attempts = member.earlier_attempts + restarts;
        let base = RunStatus { attempts, restarted: restarts > 0, ..RunStatus::queued(member, header.batch.number) };
        let is_cancelled = objects::is_cancelled(&objects::cancelled(set), member.index);

        let mut by_number = vec![Vec::new(); self.workers];
        for pod in runners {
            let number = number(pod, JOB_INDEX) as usize * self.per_job + objects::completion_index(pod);
            by_number.get_mut(number).into_iter().for_each(|own| own.push(pod));
        }
        let mut workers = Vec::new();
        for (number, own) in by_number.iter().enumerate() {
            // A cancelled worker may get a successor, which has nothing to tell.
            let ended_pods = own.iter().copied().filter(|pod| is_cancelled && objects::is_over(pod));
            if let Some(pod) =
                ended_pods.min_by_key(|pod| &pod.metadata.creation_timestamp).or_else(|| states::latest(own))
            {
                workers.push(Worker { number, pod, run: states::of_pod(header, set, pod, base.clone(), evidence) });
            }
        }
        let mut container_ids = vec![None; self.workers];
        workers.iter().for_each(|worker| container_ids[worker.number] = worker.run.container_id.clone());

        let first = workers.first().map_or(base, |worker| worker.run.clone());
        let run = match self.success(header, set, &first, &workers) {
            Some(run) => run,
            None if is_cancelled => as_cancelled(first, &workers),
            None if objects::job_condition(set, "Failed").is_some() => as_failed(set, first, &workers),
            None if header.entrypoint && objects::has_ended(set) => behind_entrypoint(first, &workers),
            None => self.under_way(set, first, &workers, &servers, evidence),
        };
        // A failure may be any worker's, but the metrics are always worker 0's.
        let leader = workers.first().filter(|worker| worker.number == 0);
        RunStatus {
            workers: container_ids,
            metrics: leader.map(|leader| leader.run.metrics.clone()).unwrap_or_default(),
            ..run
        }
    }

    fn success(&self, header: &Header, set: &Job, first: &RunStatus, workers: &[Worker<'_>]) -> Option<RunStatus> {
        let succeeded = workers.iter().filter(|worker| worker.run.state == State::Succeeded);
        let is_over = |worker: &Worker<'_>| objects::is_over(worker.pod);
        let by_set = !header.entrypoint
            && objects::job_condition(set, "Complete").is_some()
            && workers.iter().all(|worker| is_over(worker) || worker.is_being_deleted());
        if !by_set && succeeded.clone().filter(|worker| is_over(worker)).count() < self.workers {
            return None;
        }
        // The log is worker 0's, so no other may stand in for it.
        let leader = succeeded.clone().find(|worker| worker.number == 0);
        let run = leader.map_or_else(|| ended_without_record(first, workers), |worker| worker.run.clone());
        let ended = succeeded.filter_map(|worker| worker.run.ended).max();
        Some(RunStatus { state: State::Succeeded, exit_code: Some(0), reason: None, ended, ..run })
    }

    fn under_way(
        &self,
        set: &Job,
        first: RunStatus,
        workers: &[Worker<'_>],
        servers: &[&Pod],
        evidence: &Evidence,
    ) -> RunStatus {
        let clue = |metadata| evidence.clues.get(name(metadata));
        let is_live = |worker: &&Worker<'_>| !worker.is_being_deleted() && !objects::is_over(worker.pod);
        if workers.is_empty() || (objects::is_suspended(set) && !workers.iter().any(|worker| is_live(&worker))) {
            let run = waiting::of_job(set, clue(&set.metadata)).applied_to(without_worker(&first));
            let again = || run.restarted.then(|| ReasonCode::Restarting.because("its workers are being started again"));
            return RunStatus { reason: run.reason.clone().or_else(again), ..run };
        }
        if let Some(worker) = first_to_fail(workers) {
            let reason = ReasonCode::Stopping
                .because(format!("{}; the others are being stopped", worker.status_for_run().reason_text()));
            return still_running(RunStatus { reason: Some(reason), remedy: None, ..worker.run.clone() });
        }
        let waiting = workers.iter().filter(|worker| matches!(worker.run.state, State::Queued | State::Starting));
        if let Some(worker) = waiting.min_by_key(|worker| (!worker.run.stuck, worker.run.reason.is_none())) {
            let RunStatus { state, reason, remedy, stuck, .. } = worker.status_for_run();
            return RunStatus { state, reason, remedy, stuck, exit_code: None, ended: None, ..first };
        }
        if workers.len() < self.workers {
            let why = format!("{} of its {} workers have no pod", self.workers - workers.len(), self.workers);
            let run = still_running(first).inferred(State::Starting, ReasonCode::Waiting, why);
            return clue(&set.metadata).map_or(run.clone(), |clue| clue.clone().applied_to(run));
        }
        let Some(server) = servers.iter().find(|pod| objects::phase(pod) == "Pending") else {
            return still_running(first);
        };
        let run = waiting::of_pod(server, clue(&server.metadata)).applied_to(still_running(first));
        let why = run.reason.as_ref().map_or_else(String::new, |reason| format!(": {reason}"));
        RunStatus {
            state: State::Running,
            reason: Some(ReasonCode::Waiting.because(format!("waiting for {}{why}", name(&server.metadata)))),
            ..run
        }
    }
}

/// Returns the run as queued, and keeps only its count of attempts and whether it has restarted.
fn without_worker(first: &RunStatus) -> RunStatus {
    RunStatus { attempts: first.attempts, restarted: first.restarted, ..RunStatus::queued(first.member, first.batch) }
}

/// Returns the base status of a run whose ending no worker recorded. If no worker is left, the last attempt has not
/// been counted yet, so it is added.
fn ended_without_record(first: &RunStatus, workers: &[Worker<'_>]) -> RunStatus {
    RunStatus { attempts: first.attempts + u32::from(workers.is_empty()), ..without_worker(first) }
}

/// Marks the run as still running, since one worker's ending is not the run's.
fn still_running(run: RunStatus) -> RunStatus {
    RunStatus { state: State::Running, exit_code: None, ended: None, stuck: false, ..run }
}

fn as_cancelled(first: RunStatus, workers: &[Worker<'_>]) -> RunStatus {
    if workers.iter().any(|worker| objects::is_running(worker.pod)) {
        return RunStatus { reason: Some(ReasonCode::Stopping.because("being cancelled")), ..still_running(first) };
    }
    let recorded = workers.iter().any(|worker| worker.run.state == State::Cancelled);
    RunStatus { recorded, exit_code: None, ..first.inferred_cancelled() }
}

fn as_failed(set: &Job, first: RunStatus, workers: &[Worker<'_>]) -> RunStatus {
    match first_to_fail(workers) {
        Some(worker) => RunStatus { state: State::Failed, ..worker.status_for_run() },
        // The news of that pod's end has not arrived yet, or the set is about to delete it.
        None if workers.iter().any(|worker| objects::is_running(worker.pod)) => still_running(first),
        None => {
            let why = format!("its JobSet failed, and the pod that knew why is gone{}", states::remark(set));
            ended_without_record(&first, workers).inferred(State::Failed, ReasonCode::ContainerFailed, why)
        }
    }
}

/// The set has completed, which tells only that every entrypoint ended well.
fn behind_entrypoint(first: RunStatus, workers: &[Worker<'_>]) -> RunStatus {
    match first_to_fail(workers) {
        Some(worker) => worker.status_for_run(),
        None if workers.iter().any(|worker| objects::is_running(worker.pod)) => still_running(first),
        None => states::unknown_behind_entrypoint(RunStatus { exit_code: None, ..first }),
    }
}
