//! How what is seen of a launch now combines with what was seen before.

use std::collections::BTreeMap;

use super::ReasonCode;
use super::launch_status::LaunchStatus;
use super::status::{RunStatus, State};

impl LaunchStatus {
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
        let header = if seen.header.batch >= self.header.batch { seen.header } else { self.header };
        Self { notes: seen.notes, active: seen.active, ..Self::new(header, runs) }
    }
}

impl RunStatus {
    /// Combines this, which was known, with what is `seen` now.
    fn update(self, seen: Self, has_output: bool) -> Self {
        if seen.batch != self.batch {
            return if seen.batch > self.batch { seen } else { self.vanished() };
        }
        // Among workers, another place need not be a later container, and the target tells of restarts itself.
        let had_begun = self.started.is_some() && self.container_id.is_some() && seen.workers.is_empty();
        let lost = had_begun
            && seen.container_id != self.container_id
            && (seen.container_id.is_some() || !seen.state.has_ended());
        let runs_again = lost && !(has_output && self.state == State::Succeeded) && self.state != State::Cancelled;
        let restarted = self.restarted || seen.restarted || lost;
        if self.state.has_ended() && !runs_again {
            // The runner's exit code is its word too, and may be about a later container than was ever seen.
            let is_last_word = seen.state == State::Succeeded
                || (self.state == State::Succeeded && seen.reason_code() == Some(ReasonCode::FailedByExitCode));
            let is_certain = self.recorded || self.state == State::Succeeded;
            let is_vaguer = is_certain && !(seen.recorded && seen.state.has_ended());
            let says_less = !is_last_word && (is_vaguer || (seen.state == State::Unknown && self.state != seen.state));
            let has_no_details = seen.state == self.state && seen.container_id.is_none() && self.container_id.is_some();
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
            State::Queued => self.inferred(
                State::Unknown,
                ReasonCode::NeverMade,
                "its container was never made, or is gone without a trace",
            ),
            _ => {
                self.inferred(State::Unknown, ReasonCode::OutcomeLost, "its container is gone, and no outcome was seen")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::run::id::RunId;
    use crate::model::run::member::Member;
    use crate::model::run::record::{Record, RunnerMetrics};

    fn queued() -> RunStatus {
        RunStatus::queued(
            Member { index: 0, id: RunId([0; 6]), environment_hash: 0, earlier_attempts: 0, reset_output_dir: false },
            0,
        )
    }

    fn recorded(event: &str, pod: &str) -> RunStatus {
        let record = Record::parse(format!("#sweep/1 run=0 {event} exit=0 try=1 at=5+1").as_bytes()).unwrap();
        RunStatus { container_id: Some(pod.to_owned()), ..queued() }.with_record(&record)
    }

    #[test]
    fn a_recorded_ending_outlives_its_pod() {
        let guess = queued().inferred(State::Failed, ReasonCode::ContainerFailed, "the Job failed");
        assert_eq!(recorded("succeeded", "a").update(guess.clone(), false).state, State::Succeeded);
        assert_eq!(recorded("running", "a").update(guess, false).state, State::Failed);
        assert_eq!(recorded("succeeded", "a").vanished().state, State::Succeeded);
        assert_eq!(recorded("running", "a").vanished().state, State::Unknown);
    }

    #[test]
    fn a_rotated_log_does_not_bring_a_run_back_to_life() {
        let no_record = RunStatus { container_id: Some("a".to_owned()), state: State::Running, ..queued() };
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
        let measured = |event| RunStatus { metrics: RunnerMetrics("loss=1".to_owned()), ..recorded(event, "a") };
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
        let failed = queued().inferred(State::Failed, ReasonCode::FailedByExitCode, "it failed");
        assert_eq!(recorded("succeeded", "a").update(failed, false).state, State::Failed);
        let succeeded = RunStatus { state: State::Succeeded, ..queued() };
        assert_eq!(recorded("failed", "a").update(succeeded, false).state, State::Succeeded);
    }

    #[test]
    fn an_earlier_round_never_answers_for_a_later_one() {
        let retried = RunStatus { batch: 1, ..recorded("running", "b") };
        assert_eq!(retried.update(recorded("failed", "a"), false).state, State::Unknown);
    }
}
