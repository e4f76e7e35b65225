//! A plan together with all else that a target needs to start it.

use super::placed::Plan;
use crate::model::run::{Header, Member};

/// One batch of a launch, as it is submitted.
pub struct Batch {
    pub plan: Plan,
    pub header: Header,
    /// One for each of the plan's runs.
    pub members: Vec<Member>,
    /// What later batches and results are planned from.
    pub recipe: String,
    /// The code, unless there is none to send or an earlier batch has sent it.
    pub snapshot: Option<Vec<u8>>,
    /// If runs start in the project itself, the path and the SHA-256 of each file of its code.
    pub live_code: Vec<(std::path::PathBuf, String)>,
}

impl Batch {
    /// Returns `live_code` as `sha256sum -c` reads it.
    pub fn code_checksums(&self) -> String {
        let line = |(path, sha256): &(std::path::PathBuf, String)| {
            Some(format!("{sha256}  {}\n", path.to_str().filter(|path| !path.contains(['\n', '\r', '\\']))?))
        };
        self.live_code.iter().filter_map(line).collect()
    }
}
