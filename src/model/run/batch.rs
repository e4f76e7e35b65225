//! One batch of a launch. A launch starts with one, and each retry or addition appends another.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BatchHeader {
    /// Counts a launch's batches from 0.
    #[serde(rename = "round")]
    pub number: u32,
    #[serde(skip_serializing_if = "BatchKind::is_first")]
    pub kind: BatchKind,
    /// When the batch was added, in milliseconds since 1970. The first batch has the launch's time instead.
    #[serde(alias = "retried", skip_serializing_if = "Option::is_none")]
    pub added: Option<i64>,
    /// Orders the batches of all launches. See `next_sequence`.
    pub sequence: i64,
    /// The sequence of the latest batch that this machine made while this batch did not exist yet.
    /// Only the ledger knows it.
    #[serde(skip)]
    pub came_after: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BatchKind {
    #[default]
    First,
    /// It repeats runs of earlier batches.
    Retry,
    /// It brings runs that the sweep file does not make. Its recipe has their configs.
    Addition,
}

impl BatchKind {
    fn is_first(&self) -> bool {
        *self == Self::First
    }
}

impl BatchHeader {
    /// Object names have room for four digits.
    pub const MAX_NUMBER: u32 = 9_999;

    /// Returns the sequence of a new batch, which lies above that of every batch that its maker has seen.
    ///
    /// The clock therefore decides only between batches whose makers knew nothing of each other.
    pub fn next_sequence(highest_seen: i64, now_millis: i64) -> i64 {
        now_millis.max(highest_seen.saturating_add(1))
    }

    /// Returns a key that sorts batches. When two batches have the same run, the one with the greater key came later.
    pub fn order(&self) -> (i64, i64) {
        (self.sequence.max(self.came_after.saturating_add(1)), self.sequence)
    }
}
