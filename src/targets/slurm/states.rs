//! Works out the states of a container's runs. The runner's records say how they ended, and `squeue` who is alive.

use super::description::ContainerId;
use super::ending::{Ending, memory_message, out_of_memory};
use super::journal::{Journal, of_attempt};
use super::queue::Task;
use super::reasons::explain;
use crate::model::run::record::{Event, Record};
use crate::model::run::{Header, Member, ReasonCode, RunStatus, State};

/// For this many seconds, NFS may hide what another machine has written.
const STALE_SECONDS: i64 = 60;

pub struct ContainerView<'a> {
    pub id: ContainerId,
    pub header: &'a Header,
    /// Its array's id.
    pub job: &'a str,
    /// It is `None` once Slurm has forgotten it.
    pub task: Option<Task>,
    pub journal: Journal,
    /// On several nodes, each worker's records.
    pub workers: Vec<&'a str>,
    /// Slurm's lines among the last of its log, if it has one.
    pub log_end: Option<&'a str>,
    /// By the cluster's clock.
    pub now: i64,
}

impl ContainerView<'_> {
    /// A job that Slurm has queued again although it had done its work does not count, since it will exit at once.
    fn live_task(&self) -> Option<&Task> {
        let is_left_over = |task: &Task| task.state == "PENDING" && self.journal.cause.as_deref() == Some("done");
        self.task.as_ref().filter(|task| !task.has_ended() && !is_left_over(task))
    }

    /// Whether the batch script has ended by itself a moment ago, and its last mark cannot be seen yet.
    fn awaits_records(&self) -> bool {
        let is_runners = |task: &&Task| task.signal == 0 && matches!(task.exit_code, 0 | 65..=96);
        let task = self.task.as_ref().filter(|task| ["COMPLETED", "FAILED"].contains(&&*task.state)).filter(is_runners);
        self.journal.cause.is_none() && task.and_then(|task| task.end).is_some_and(|end| self.now - end < STALE_SECONDS)
    }

    pub fn is_active(&self) -> bool {
        self.live_task().is_some() || self.awaits_records()
    }

    pub fn is_pending(&self) -> bool {
        self.live_task().is_some_and(|task| task.state == "PENDING")
    }

    /// Whether its runner is at work, or will be.
    pub fn may_take_runs(&self) -> bool {
        let is_leaving =
            self.journal.cause.is_some() || self.live_task().is_some_and(|task| task.state == "COMPLETING");
        self.live_task().is_some() && (self.is_pending() || !is_leaving)
    }

    pub fn memory_message(&self) -> Option<String> {
        memory_message(self.task.as_ref(), self.log_end.unwrap_or_default())
    }

    /// `batch` is the run's own, which is a later one than the container's if the run was handed over.
    pub fn run(&self, member: Member, batch: u32, is_cancelled: bool) -> RunStatus {
        let (earlier_attempts, earlier_gpu_time) = self.journal.before_latest_start(member.index);
        let mut run = RunStatus {
            container_id: Some(self.id.to_string()),
            restarted: earlier_attempts > member.earlier_attempts,
            earlier_gpu_time,
            ..RunStatus::queued(member, batch)
        };
        let record = match &self.workers[..] {
            [] => self.journal.record(member.index).cloned(),
            _ => self.record_of_workers(&mut run),
        };
        if let Some(record) = &record {
            run = run.with_record(record);
        }
        run.attempts = run.attempts.max(earlier_attempts);
        let was_stopped = record.as_ref().is_some_and(|record| record.event == Event::Stopped);
        // These two are no more than what became of one start, if the job is to have another.
        let may_be_undone = self.is_pending()
            && record.as_ref().is_some_and(|record| matches!(record.event, Event::Lost | Event::Unprepared(_)));
        if run.state.has_ended() && !was_stopped && !may_be_undone {
            return self.with_memory_message(run);
        }
        let is_at_work = self.live_task().is_some() && !self.is_pending() && run.state == State::Running;
        match self.live_task() {
            _ if is_cancelled && !is_at_work && !self.awaits_records() => run.inferred_cancelled(),
            Some(task) => self.while_alive(run, task, was_stopped),
            None if self.awaits_records() => run.inferred(
                State::Running,
                ReasonCode::AwaitingLog,
                "its job has ended, and its records are on their way",
            ),
            None => {
                let ended = run.ended.or(run.started.and(self.task.as_ref().and_then(|task| task.end)));
                let ending = Ending::of(self.task.as_ref(), &self.journal, self.log_end);
                ending.apply(RunStatus { ended, ..run }, &self.header.id, self.header.output)
            }
        }
    }

    /// The kernel kills one process, whose run may fail, or go on without it.
    fn with_memory_message(&self, run: RunStatus) -> RunStatus {
        match (self.memory_message(), run.state) {
            (Some(message), State::Failed) if run.exit_code == Some(137) => {
                out_of_memory(run, &message, &self.header.id)
            }
            (Some(message), State::Unknown) => out_of_memory(run, &message, &self.header.id),
            (Some(message), State::Succeeded | State::Failed) => {
                let own = run.reason.as_ref().map(|reason| format!("{reason}; ")).unwrap_or_default();
                let code = run.reason_code().unwrap_or(ReasonCode::Other);
                let reason = code.because(format!("{own}a process of its job ran out of memory ({message})"));
                RunStatus { reason: Some(reason), remedy: Some("raise `resources.memory`".to_owned()), ..run }
            }
            _ => run,
        }
    }

    fn while_alive(&self, run: RunStatus, task: &Task, was_stopped: bool) -> RunStatus {
        let waiting = || RunStatus { exit_code: None, started: None, ended: None, ..run.clone() };
        let has_begun = run.attempts > run.member.earlier_attempts;
        if self.is_pending() {
            let wait = explain(&task.reason, self.job);
            let (code, text) = match self.journal.cause.as_deref() {
                _ if self.journal.starts == 0 => (ReasonCode::Waiting, wait.text),
                Some("continued") => (ReasonCode::Restarting, format!("it goes on in the next job: {}", wait.text)),
                _ => (ReasonCode::Restarting, format!("Slurm has queued its job again: {}", wait.text)),
            };
            let run = waiting().inferred(State::Queued, code, text);
            return RunStatus { remedy: wait.remedy, stuck: wait.is_stuck, restarted: has_begun, ..run };
        }
        match task.state.as_str() {
            _ if was_stopped => waiting().inferred(
                State::Queued,
                ReasonCode::Stopping,
                "its job is being stopped, and may be queued again",
            ),
            "SUSPENDED" | "STOPPED" => {
                let state = if run.state == State::Running { State::Running } else { State::Queued };
                run.inferred(state, ReasonCode::Waiting, "Slurm has suspended its job")
            }
            _ if run.recorded => run,
            "RUNNING" if run.batch > self.id.batch => run,
            "RUNNING" | "CONFIGURING" => run.inferred(State::Starting, ReasonCode::Waiting, "its job is starting"),
            state => run.inferred(State::Queued, ReasonCode::Waiting, format!("its job is {state}")),
        }
    }

    /// Returns the record that stands for a run on several nodes, and points `run` at the worker that it is from.
    /// A failure counts only once the batch script has made its last attempt.
    fn record_of_workers(&self, run: &mut RunStatus) -> Option<Record> {
        let attempt = run.member.earlier_attempts + self.journal.starts;
        let records: Vec<_> = self.workers.iter().map(|text| of_attempt(text, attempt)).collect();
        let name = |worker: usize| if worker == 0 { self.id.to_string() } else { format!("{}-{worker}", self.id) };
        run.workers = (0..records.len()).map(|worker| (self.journal.starts > 0).then(|| name(worker))).collect();
        run.restarted = self.journal.starts > 1;
        let find = |is_wanted: fn(Event) -> bool| {
            records.iter().position(|own| own.as_ref().is_some_and(|own| is_wanted(own.event)))
        };
        let failed = find(|event| matches!(event, Event::Failed | Event::Timeout | Event::Unprepared(_) | Event::Lost));
        let is_over = self.journal.cause.as_deref() == Some("done");
        if records.iter().all(|own| own.as_ref().is_some_and(|own| own.event == Event::Succeeded)) {
            return records[0].clone();
        }
        match find(|event| event == Event::Cancelled).or(failed).filter(|_| is_over) {
            Some(worker) => {
                run.container_id = Some(name(worker));
                let first = records[0].clone().or(records[worker].clone())?;
                Some(Record { metrics: first.metrics, usage: first.usage, ..records[worker].clone()? })
            }
            None => {
                let event = if self.journal.cause.is_some() { Event::Stopped } else { Event::Running };
                Some(Record {
                    event,
                    exit_code: None,
                    ..records.into_iter().flatten().find(|own| own.started.is_some())?
                })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use State::*;

    use super::*;
    use crate::targets::slurm::queue::Queue;

    /// Turns `started`, `exit CAUSE` and `RUN EVENT [ATTEMPT]`, between commas, into the lines of a `.records` file.
    fn lines(words: &str) -> String {
        let line = |entry: &str| match entry.split(' ').collect::<Vec<_>>()[..] {
            ["started"] => "#sweep-job/1 started 7_0 a\n".to_owned(),
            ["exit", "done"] => "#sweep-job/1 exit=65 done\n".to_owned(),
            ["exit", cause] => format!("#sweep-job/1 exit=143 {cause}\n"),
            [run, event, ref attempt @ ..] => {
                format!("#sweep/1 run={run} {event} exit=- try={} at=5+1\n", attempt.first().unwrap_or(&"1"))
            }
            _ => unreachable!(),
        };
        words.split_terminator(", ").map(line).collect()
    }

    /// Returns the states of two runs, `seconds` after the job's end. An empty `state` is a job that Slurm has forgotten.
    fn states(state: &str, records: &str, workers: &[&str], seconds: i64, is_cancelled: bool) -> [State; 2] {
        let (listing, workers) =
            (format!("a|7|0|{state}|0:0|0|None"), workers.iter().map(|own| lines(own)).collect::<Vec<_>>());
        let view = ContainerView {
            id: ContainerId { batch: 0, array: 0, task: 0 },
            header: &Header::default(),
            job: "7",
            task: Queue::parse(&listing).task("a", "7", 0).filter(|_| !state.is_empty()),
            journal: Journal::parse(&lines(records)),
            workers: workers.iter().map(String::as_str).collect(),
            log_end: (!records.is_empty()).then_some(""),
            now: seconds,
        };
        [0, 1].map(|index| view.run(Member { index, ..Member::default() }, 0, is_cancelled).state)
    }

    #[test]
    fn a_run_has_not_failed_while_slurm_has_its_job() {
        let stopped = "started, 0 succeeded, 1 stopped, exit preempted";
        for state in ["RUNNING", "COMPLETING", "PENDING", "REQUEUE_HOLD", "SOMETHING_NEW"] {
            assert_eq!(states(state, stopped, &[], 0, false), [Succeeded, Queued], "{state}");
        }
        assert_eq!(states("PENDING", "started, 0 failed, 1 running", &[], 0, false), [Failed, Queued]);
        assert_eq!(states("RUNNING", &format!("{stopped}, started, 1 running 2"), &[], 0, false), [Succeeded, Running]);
        assert_eq!(states("PREEMPTED", stopped, &[], 0, false), [Succeeded, Failed]);
    }

    #[test]
    fn records_that_are_late_are_waited_for_and_no_exit_code_makes_a_success() {
        assert_eq!(states("COMPLETED", "started, 0 running", &[], 5, false), [Running, Running]);
        assert_eq!(states("COMPLETED", "started, 0 succeeded, 1 running", &[], 500, false), [Succeeded, Unknown]);
        assert_eq!(states("", "started, 0 succeeded, 1 running", &[], 0, false), [Succeeded, Unknown]);
        assert_eq!(states("NODE_FAIL", "started, 0 running", &[], 0, false), [Failed, Failed]);
    }

    #[test]
    fn a_cancel_holds_although_slurm_forgets_the_task() {
        assert_eq!(states("", "", &[], 0, true), [Cancelled, Cancelled]);
        assert_eq!(states("RUNNING", "started, 0 running, 1 queued", &[], 0, true), [Running, Cancelled]);
        assert_eq!(states("", "started, 0 succeeded, 1 stopped, exit stopped", &[], 0, true), [Succeeded, Cancelled]);
    }

    #[test]
    fn a_run_on_several_nodes_succeeds_only_if_all_workers_do_in_one_attempt() {
        let first = |state, records, workers| states(state, records, workers, 500, false)[0];
        assert_eq!(first("RUNNING", "started", &["0 succeeded", "0 running"]), Running);
        assert_eq!(first("RUNNING", "started", &["0 succeeded", "0 failed"]), Running);
        assert_eq!(first("FAILED", "started, exit done", &["0 succeeded", "0 failed"]), Failed);
        assert_eq!(first("RUNNING", "started, started", &["0 succeeded", "0 failed, 0 succeeded 2"]), Running);
        assert_eq!(first("", "started, started", &["0 failed, 0 succeeded 2", "0 succeeded 2"]), Succeeded);
    }
}
