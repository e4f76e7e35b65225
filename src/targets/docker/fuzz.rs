//! This folder's parsers, for `src/fuzz.rs`.

use super::ending::Ending;
use super::engine::{Inspection, complaint};
use crate::model::run::{Member, RunStatus, State};

/// Parses the text as an engine's inspection, as its error, and as a stored ending. None of them may make a run
/// succeed.
pub fn engine(text: &str, member: Member) {
    let inspected = serde_json::from_str::<Inspection>(text).ok().filter(Inspection::is_over);
    let exited = inspected.map(|state| Ending::Exited { code: state.exit_code, out_of_memory: state.out_of_memory });
    for ending in [exited, complaint(text).map(Ending::NeverStarted), serde_json::from_str(text).ok()].iter().flatten()
    {
        assert_ne!(ending.applied_to(RunStatus::queued(member, 0), "id").state, State::Succeeded);
    }
}
