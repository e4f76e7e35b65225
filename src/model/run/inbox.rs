//! The containers that can be handed more runs.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Names a container by its batch, and by the index of the first run that was planned for it. As `BATCH/RUN`, it is a
/// stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Recipient {
    pub batch: u32,
    pub first_run: usize,
}

impl Recipient {
    pub fn parse(text: &str) -> Option<Self> {
        let (batch, first_run) = text.split_once('/')?;
        Some(Self { batch: batch.parse().ok()?, first_run: first_run.parse().ok()? })
    }
}

impl fmt::Display for Recipient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.batch, self.first_run)
    }
}

/// A container that has not ended, and that waits a little for more runs before it does.
#[derive(Clone, Debug)]
pub struct Inbox {
    pub recipient: Recipient,
    /// The indices of all runs that it has got, also of those that have ended.
    pub runs: Vec<usize>,
}
