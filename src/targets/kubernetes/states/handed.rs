//! The state of runs that were handed to another Job's container.

use super::container::ContainerView;
use super::job_outcome::JobOutcome;
use crate::model::run::{ReasonCode, RunStatus, State};
use crate::targets::kubernetes::objects;

/// What a container has made of runs that were offered to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Answer {
    Taken,
    /// Its pod is running.
    Imminent,
    /// A pod that is yet to start will take them.
    Later,
    /// It has ended for good, and has listed all its runs without these.
    Declined,
    /// It has ended or is gone, and no one can tell any more.
    Lost,
}

impl ContainerView<'_> {
    pub fn answer(&self, run: usize) -> Answer {
        if self.record_of(run).is_some() {
            return Answer::Taken;
        }
        match self.pod {
            Some(pod) if objects::is_running(pod) => Answer::Imminent,
            Some(pod) if objects::is_over(pod) && self.replacement(pod).is_none() => {
                if objects::has_summary(pod) {
                    Answer::Declined
                } else {
                    Answer::Lost
                }
            }
            _ if self.job_outcome == JobOutcome::Open => Answer::Later,
            _ => Answer::Lost,
        }
    }
}

/// `is_recent` is whether the command that made the offer may still be about to release the runs' own Job.
pub fn run(recipient: Option<&ContainerView<'_>>, base: RunStatus, is_recent: bool) -> RunStatus {
    let answer = recipient.map_or(Answer::Lost, |recipient| recipient.answer(base.member.index));
    match (answer, recipient) {
        (Answer::Taken | Answer::Imminent | Answer::Later, Some(recipient)) => recipient.run(base, None),
        (Answer::Declined, _) if is_recent => base,
        (Answer::Declined, _) => {
            base.inferred(State::Cancelled, ReasonCode::NeverStarted, "the container that it was handed to had ended")
        }
        _ => base.inferred(
            State::Unknown,
            ReasonCode::OutcomeLost,
            "the container that it was handed to has left no record of it",
        ),
    }
}
