//! How a launch describes itself, on cluster objects, in local folders and in the ledger alike.

use serde::{Deserialize, Serialize};

use super::origin::{Git, Origin};
use crate::model::error::Diagnostic;
use crate::model::value::is_dns_label;

/// What all parts of one round have in common. `apply` makes round 0, and each `retry` the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub version: u32,
    pub id: String,
    /// Milliseconds since 1970. With the id, this tells a launch from an earlier one of that id.
    pub created: i64,
    pub sweep: String,
    pub user: String,
    pub git: Option<Git>,
    #[serde(default, skip_serializing_if = "Origin::is_empty")]
    pub origin: Origin,
    #[serde(rename = "round")]
    pub batch: u32,
    /// When this round was made, if it is a retry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retried: Option<i64>,
    /// How many runs the launch has, so that one that was cut short shows as partial.
    pub runs: usize,
    /// A hash of all that the first round was made from.
    pub digest: String,
    /// What stands for the code in its runs' stamps: the commit, or hashes of the files of a snapshot and a build.
    pub code: Option<String>,
    /// The SHA-256 of the archive, if that travels with the launch.
    pub snapshot: Option<String>,
    /// Whether runs have folders that outlive their container.
    pub output: bool,
    /// Whether a running container may hold more news than that it runs: there is `setup`, code to fetch, or `retries`.
    #[serde(rename = "eventful")]
    pub needs_log_for_status: bool,
    /// Whether the image's entrypoint starts the runner, so that a container's exit code need not be the runner's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub entrypoint: bool,
    /// Where runs start, if that is a folder of this machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<std::path::PathBuf>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub one_off: Option<OneOff>,
}

/// A launch with no sweep file. Its runs are its own, whatever other launches have its name.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OneOff {
    Run,
    /// A machine that stays up for this long.
    Shell {
        seconds: u32,
    },
}

impl Header {
    pub const VERSION: u32 = 1;

    /// Whether both describe one launch, in whichever rounds.
    pub fn is_same_launch(&self, other: &Self) -> bool {
        self.id == other.id && self.created == other.created
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub fn from_json(text: &str) -> Result<Self, Diagnostic> {
        let version =
            serde_json::from_str::<serde_json::Value>(text).ok().and_then(|header| header["version"].as_u64());
        if version.is_some_and(|version| version > Self::VERSION.into()) {
            return Err(
                Diagnostic::error("a newer sweep made it").hint("upgrade sweep; `sweep delete` works without that")
            );
        }
        serde_json::from_str(text).map_err(|_| {
            Diagnostic::error("its description has been changed or removed").hint("`sweep delete` still works")
        })
    }
}

/// An id goes into names, paths and label selectors, so nothing in it may mean anything there.
pub fn check_launch_id(id: &str) -> Result<(), Diagnostic> {
    if id.len() <= 32 && is_dns_label(id) {
        return Ok(());
    }
    let message =
        if id.is_empty() { "the launch id is empty".to_owned() } else { format!("`{id}` is not a launch id") };
    Err(Diagnostic::error(message)
        .hint("an id has up to 32 lower-case letters, digits and inner dashes, such as brave-otter"))
}
