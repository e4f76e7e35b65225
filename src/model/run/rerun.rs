//! What `--rerun` asks for.

use serde::{Deserialize, Serialize};

/// Which of the runs that would be skipped are launched all the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rerun {
    pub stale: bool,
    pub unknown: bool,
    pub pruned: bool,
    /// Every run that is not under way.
    pub all: bool,
}
