//! Combines what a target shows of a launch now with what was known of it before.
//!
//! A target forgets: pods go, and logs rotate. So a later look does not always know better.

use std::collections::BTreeMap;

use crate::model::run::{BatchKind, LaunchStatus, ReasonCode, RunStatus, State, SteeringNote};

/// `seen` is `None` if the target has nothing of the launch.
pub fn merge(known: LaunchStatus, seen: Option<LaunchStatus>) -> LaunchStatus {
    let Some(seen) = seen else {
        let merged = LaunchStatus::new(known.header, known.batches, known.runs.into_iter().map(vanished).collect());
        return LaunchStatus { steering: known.steering.map(SteeringNote::without_launch), ..merged };
    };
    let mut new_runs: BTreeMap<usize, RunStatus> = seen.runs.into_iter().map(|run| (run.member.index, run)).collect();
    let mut runs = Vec::new();
    for known in known.runs {
        runs.push(match new_runs.remove(&known.member.index) {
            Some(run) => merge_run(known, run, seen.header.output),
            None => vanished(known),
        });
    }
    runs.extend(new_runs.into_values());
    let header = if seen.header.batch.number >= known.header.batch.number { seen.header } else { known.header };
    let merged = LaunchStatus::new(header, known.batches.into_iter().chain(seen.batches), runs);
    let LaunchStatus { notes, active, objects, inboxes, steering, .. } = seen;
    LaunchStatus { notes, active, objects, inboxes, steering, ..merged }
}

/// Returns `seen` with the additions that were made after it, as the ledger has them. Steering adds runs all the time, so
/// a look is often older than the ledger by the time that the two are merged.
pub fn with_later_additions(mut seen: LaunchStatus, known: &LaunchStatus, now_millis: i64) -> LaunchStatus {
    const LONGEST_LOOK_MILLIS: i64 = 60_000;
    let is_later = |run: &&RunStatus| {
        let batch = known.batch(run.batch);
        let is_young = batch.added.is_some_and(|added| (now_millis - added).abs() < LONGEST_LOOK_MILLIS);
        batch.kind == BatchKind::Addition && run.batch > seen.header.batch.number && is_young
    };
    let later: Vec<RunStatus> = known.runs.iter().filter(is_later).cloned().collect();
    seen.active |= later.iter().any(|run| !run.state.has_ended());
    seen.runs.retain(|run| later.iter().all(|later| later.member.index != run.member.index));
    seen.runs.extend(later);
    seen
}

/// Whether merging would give up on a run that has not ended, because `seen` does not have it.
pub fn loses_track(known: &LaunchStatus, seen: Option<&LaunchStatus>) -> bool {
    let is_seen =
        |run: &RunStatus| seen.and_then(|seen| seen.run(run.member.index)).is_some_and(|now| now.batch >= run.batch);
    known.runs.iter().any(|run| !run.state.has_ended() && !is_seen(run))
}

/// Returns the launch as `delete` leaves it. What had not ended is cancelled, and so is what a submission that
/// `was_cut_short` never made.
pub fn after_deletion(launch: LaunchStatus, was_cut_short: bool) -> LaunchStatus {
    let cancel = |run: RunStatus| {
        let was_never_made = was_cut_short && run.reason_code() == Some(ReasonCode::NeverMade);
        if run.state.has_ended() && !was_never_made {
            return run;
        }
        let pruning = run.pruning.clone();
        run.inferred(State::Cancelled, ReasonCode::Deleted, "the launch was deleted").with_pruning(pruning)
    };
    let steering = launch.steering.map(SteeringNote::without_launch);
    LaunchStatus { runs: launch.runs.into_iter().map(cancel).collect(), steering, ..launch }
}

/// How the two statuses of one run relate. `Case::of` tries these in order.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Case {
    /// The run has been retried since. The new batch counts.
    LaterBatch,
    /// The target has only a batch that was superseded, so the run's current container is gone.
    EarlierBatch,
    /// The run's record has left the log of a container that still runs. What it said stays.
    RecordGone,
    /// The run had not ended, so anything newer is better.
    Progress,
    /// The run had ended, but its container was lost and the replacement starts it again.
    StartedOver,
    /// It is the same ending, but the pod that had the details is gone. The known one stays.
    DetailsGone,
    /// The run has succeeded, or the runner's exit code says that it failed after all. Either may be about a later
    /// container that was never seen, so it beats the known ending.
    ExitCodeDecides,
    /// The target can no longer tell how the run ended. The known ending stays.
    Forgotten,
    /// The runner has recorded an ending, which beats whatever was known.
    Recorded,
    /// The known ending was certain, and this is a guess, an older look or a rotated log. The known one stays.
    LessCertain,
    /// The known ending was a guess, and this is a newer one.
    NewerGuess,
}

impl Case {
    fn of(known: &RunStatus, seen: &RunStatus, has_output: bool) -> Self {
        // The runner of a replacement skips a cancelled run, and a success that is marked in the run's folder.
        let is_skipped_by_replacement =
            known.state == State::Cancelled || (has_output && known.state == State::Succeeded);
        let failed_after_success =
            known.state == State::Succeeded && seen.reason_code() == Some(ReasonCode::FailedByExitCode);

        let is_only_inferred = seen.container_id == known.container_id
            && (seen.state, seen.recorded, &seen.reason) == (State::Queued, false, &None);

        if seen.batch > known.batch {
            Self::LaterBatch
        } else if seen.batch < known.batch {
            Self::EarlierBatch
        } else if known.recorded && is_only_inferred {
            Self::RecordGone
        } else if !known.state.has_ended() {
            Self::Progress
        } else if lost_its_container(known, seen) && !is_skipped_by_replacement {
            Self::StartedOver
        } else if seen.state == known.state && seen.container_id.is_none() && known.container_id.is_some() {
            Self::DetailsGone
        } else if seen.state == State::Succeeded || failed_after_success {
            Self::ExitCodeDecides
        } else if seen.state == State::Unknown && known.state != State::Unknown {
            Self::Forgotten
        } else if seen.recorded && seen.state.has_ended() {
            Self::Recorded
        } else if known.recorded || known.state == State::Succeeded {
            Self::LessCertain
        } else {
            Self::NewerGuess
        }
    }
}

/// A decision to prune holds for as long as its batch counts, whatever becomes of the note that it came from.
fn merge_run(known: RunStatus, seen: RunStatus, has_output: bool) -> RunStatus {
    let prunings = [seen.pruning.clone(), known.pruning.clone()];
    let merged = merge_states(known.with_pruning(None), seen.with_pruning(None), has_output);
    let pruning = prunings.into_iter().flatten().find(|pruning| pruning.batch == merged.batch);
    merged.with_pruning(pruning)
}

fn merge_states(known: RunStatus, seen: RunStatus, has_output: bool) -> RunStatus {
    let lost = lost_its_container(&known, &seen);
    let restarted = known.restarted || seen.restarted || lost;
    match Case::of(&known, &seen, has_output) {
        Case::LaterBatch => {
            // The target may still have the earlier batch, and have counted it too.
            let earlier_gpu_time = known.gpu_time().or_more(seen.earlier_gpu_time);
            RunStatus { earlier_gpu_time, ..seen }
        }
        Case::EarlierBatch => vanished(known),
        Case::RecordGone | Case::DetailsGone | Case::Forgotten | Case::LessCertain => {
            RunStatus { restarted, workers: seen.workers, ..known }
        }
        Case::Progress | Case::StartedOver | Case::ExitCodeDecides | Case::Recorded | Case::NewerGuess => {
            // Without a record, the target counts only one attempt, however many the runner has made.
            let attempts = if lost || seen.recorded { seen.attempts } else { seen.attempts.max(known.attempts) };
            let is_same_ending = is_same_ending(&known, &seen);
            // Where room is short, a record comes without its usage and its last metrics.
            let kept = if is_same_ending { &known } else { &seen };
            let (metrics, usage) = (seen.metrics.clone().or_fuller(&kept.metrics), seen.usage.or(kept.usage));
            let (started, ended) = (seen.started.or(kept.started), seen.ended.or(kept.ended));
            let has_lost_lines = seen.has_lost_lines || kept.has_lost_lines;
            let lost_time = if lost && !is_same_ending { known.gpu_time() } else { known.earlier_gpu_time };
            let earlier_gpu_time = lost_time.or_more(seen.earlier_gpu_time);
            RunStatus { restarted, attempts, metrics, usage, started, ended, has_lost_lines, earlier_gpu_time, ..seen }
        }
    }
}

/// Whether the container in which the run had begun has been replaced, or is about to be.
fn lost_its_container(known: &RunStatus, seen: &RunStatus) -> bool {
    let had_begun = known.started.is_some() && known.container_id.is_some();
    // With several workers, another container need not be a later one, and the target tells of restarts itself.
    if !had_begun || !seen.workers.is_empty() {
        return false;
    }
    match &seen.container_id {
        Some(_) => seen.container_id != known.container_id,
        None => !seen.state.has_ended(),
    }
}

fn is_same_ending(known: &RunStatus, seen: &RunStatus) -> bool {
    let is_same_attempt = !lost_its_container(known, seen) || seen.started == known.started;
    known.state.has_ended() && seen.state == known.state && is_same_attempt
}

/// Returns what is left to say of a run that the target no longer has.
fn vanished(run: RunStatus) -> RunStatus {
    let pruning = run.pruning.clone();
    let lost = match run.state {
        state if state.has_ended() => run,
        State::Queued => run.inferred(
            State::Unknown,
            ReasonCode::NeverMade,
            "its container was never made, or is gone without a trace",
        ),
        _ => run.inferred(State::Unknown, ReasonCode::OutcomeLost, "its container is gone, and no outcome was seen"),
    };
    lost.with_pruning(pruning)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::run::record::Record;
    use crate::model::run::{Member, RunId, RunnerMetrics};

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
        assert_eq!(merge_run(recorded("succeeded", "a"), guess.clone(), false).state, State::Succeeded);
        assert_eq!(merge_run(recorded("running", "a"), guess, false).state, State::Failed);
        assert_eq!(vanished(recorded("succeeded", "a")).state, State::Succeeded);
        assert_eq!(vanished(recorded("running", "a")).state, State::Unknown);
    }

    #[test]
    fn a_rotated_log_does_not_bring_a_run_back_to_life() {
        let no_record = RunStatus { container_id: Some("a".to_owned()), state: State::Running, ..queued() };
        assert_eq!(merge_run(recorded("failed", "a"), no_record, false).state, State::Failed);
    }

    #[test]
    fn after_a_lost_container_a_success_stands_only_with_output() {
        assert_eq!(merge_run(recorded("succeeded", "a"), queued(), true).state, State::Succeeded);
        let again = merge_run(recorded("succeeded", "a"), queued(), false);
        assert_eq!((again.state, again.restarted), (State::Queued, true));
    }

    #[test]
    fn final_values_stay_with_their_ending_and_no_other() {
        let measured = |event| RunStatus { metrics: RunnerMetrics("loss=1".to_owned()), ..recorded(event, "a") };
        assert_eq!(merge_run(measured("succeeded"), recorded("succeeded", "a"), false).metrics.0, "loss=1");
        assert_eq!(merge_run(measured("succeeded"), queued(), false).metrics.0, "");
        let succeeded_unseen = RunStatus { state: State::Succeeded, ..queued() };
        assert_eq!(merge_run(measured("failed"), succeeded_unseen, false).metrics.0, "");
        let so_far = Record::parse(b"#sweep/1 run=0 running exit=- try=1 at=5+0 metrics loss=1").unwrap();
        assert_eq!(queued().with_record(&so_far).metrics.0, "");
    }

    #[test]
    fn an_older_look_does_not_bring_a_run_back_to_life() {
        assert_eq!(merge_run(recorded("failed", "a"), recorded("running", "a"), false).state, State::Failed);
    }

    #[test]
    fn the_exit_code_of_a_container_that_was_never_seen_beats_the_record_of_the_one_it_replaced() {
        let failed = queued().inferred(State::Failed, ReasonCode::FailedByExitCode, "it failed");
        assert_eq!(merge_run(recorded("succeeded", "a"), failed, false).state, State::Failed);
        let succeeded = RunStatus { state: State::Succeeded, ..queued() };
        assert_eq!(merge_run(recorded("failed", "a"), succeeded, false).state, State::Succeeded);
    }

    #[test]
    fn an_earlier_round_never_answers_for_a_later_one() {
        let retried = RunStatus { batch: 1, ..recorded("running", "b") };
        assert_eq!(merge_run(retried, recorded("failed", "a"), false).state, State::Unknown);
    }
}
