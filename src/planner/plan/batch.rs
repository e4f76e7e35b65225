//! A plan together with all else that a target needs to start it.

use super::placed::Plan;
use crate::model::run::Member;

/// A plan as it is submitted: one round of a launch.
pub struct Batch {
    pub plan: Plan,
    pub header: crate::model::run::Header,
    /// One for each of the plan's runs.
    pub members: Vec<Member>,
    /// What `retry` plans from.
    pub recipe: String,
    /// The code, unless there is none to send or an earlier round has sent it.
    pub snapshot: Option<Vec<u8>>,
}
