//! What a launch records of the command that made it. None of it bears on a run's id, or makes a run stale.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct About {
    /// The text of `--note`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<Arc<str>>,
    /// The sweep file's path beneath the project root, if it lay there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The conditions of `--only`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub only: Vec<String>,
}

impl About {
    /// Every container of a launch carries the note, so it is kept short.
    pub const MAX_NOTE_CHARACTERS: usize = 500;
}
