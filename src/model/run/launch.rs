//! How a launch describes itself, on cluster objects, in local folders and in the ledger alike.

use std::fmt::{self, Write};

use serde::{Deserialize, Serialize};

use super::{Git, Origin, RunId};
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

/// A run's place in a round.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Member {
    pub index: usize,
    pub id: RunId,
    /// A hash of what is recorded beside the id: image, code, env, setup and args. If it changes, the run is stale.
    pub environment_hash: u32,
    pub earlier_attempts: u32,
    /// Whether a folder that another launch left for this run is moved aside.
    pub reset_output_dir: bool,
}

impl Member {
    /// One line for a container: `index:id:stamp:attempts:reset_output_dir`, with spaces between runs.
    pub fn write_line(members: impl IntoIterator<Item = Self>, out: &mut String) {
        for (position, Self { index, id, environment_hash, earlier_attempts, reset_output_dir }) in
            members.into_iter().enumerate()
        {
            let space = if position == 0 { "" } else { " " };
            _ = write!(
                out,
                "{space}{index}:{id}:{environment_hash:08x}:{earlier_attempts}:{}",
                u8::from(reset_output_dir)
            );
        }
    }

    /// The runs of each container, a line for each.
    pub fn parse_lines(text: &str) -> Result<Vec<Vec<Self>>, Diagnostic> {
        let members = text.lines().map(Self::parse_line).collect::<Option<_>>();
        members.ok_or_else(|| Diagnostic::error("its list of runs has been changed").hint("`sweep delete` still works"))
    }

    fn parse_line(line: &str) -> Option<Vec<Self>> {
        let member = |text: &str| {
            let mut fields = text.split(':');
            Some(Self {
                index: fields.next()?.parse().ok()?,
                id: RunId::parse(fields.next()?)?,
                environment_hash: u32::from_str_radix(fields.next()?, 16).ok()?,
                earlier_attempts: fields.next()?.parse().ok()?,
                reset_output_dir: fields.next()? == "1",
            })
        };
        line.split(' ').map(member).collect()
    }
}

/// Where launches go. Runs are done, or under way, only at one destination.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Destination {
    pub target: String,
    /// A cluster goes by its URL, because the names of contexts differ between machines.
    pub server: String,
    pub namespace: String,
    /// How this machine reached it; no part of its identity.
    pub context: Option<String>,
}

impl Destination {
    pub fn is(&self, other: &Self) -> bool {
        (&self.target, &self.server, &self.namespace) == (&other.target, &other.server, &other.namespace)
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.context.as_deref().unwrap_or(&self.server), &self.namespace) {
            ("", _) => f.write_str(&self.target),
            (cluster, namespace) => write!(f, "{cluster}/{namespace}"),
        }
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
