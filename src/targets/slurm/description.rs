//! A launch on the shared disk, which is a stored format.
//!
//! | in `FOLDER/ID/` | holds |
//! |---|---|
//! | `name` | a hash of the sweep's name, and the name of the launch's jobs |
//! | `inbox`, `note`, `code.tar.gz` | messages for the runners, the steering note and the snapshot |
//! | `round-N/description` | a batch's header, its `Layout`, and a line of runs for each container, array by array |
//! | `round-N/jobs` | `ARRAY JOB` or `ARRAY offered` for each array. A batch without this file was never released |
//! | `round-N/ARRAY_TASK.log`, `.records` | a container's log and its records; `ARRAY_TASK-WORKER` for several nodes |

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::model::error::Diagnostic;
use crate::model::run::{Header, Member, Recipient};
use crate::model::value::hex;

/// Returns the word by which a script finds a sweep's launches.
pub fn sweep_key(sweep: &str) -> String {
    hex(&Sha256::digest(sweep)[..8])
}

/// The launch's time tells it from others of its id, which may be in another folder.
pub fn job_name(header: &Header) -> String {
    format!("{}.{:x}", header.id, header.created & 0xfff_ffff)
}

/// As `BATCH/ARRAY_TASK`, this is `RunStatus::container_id`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ContainerId {
    pub batch: u32,
    pub array: usize,
    pub task: usize,
}

impl ContainerId {
    /// Also reads `BATCH/ARRAY_TASK-WORKER`, and returns the worker.
    pub fn parse(text: &str) -> Option<(Self, Option<u32>)> {
        let (text, worker) = match text.split_once('-') {
            Some((text, worker)) => (text, Some(worker.parse().ok()?)),
            None => (text, None),
        };
        let (batch, name) = text.split_once('/')?;
        let (array, task) = name.split_once('_')?;
        Some((Self { batch: batch.parse().ok()?, array: array.parse().ok()?, task: task.parse().ok()? }, worker))
    }

    /// Returns the path of one of its files in the launch's folder.
    pub fn file(self, worker: Option<u32>, extension: &str) -> String {
        match worker {
            Some(worker) => format!("round-{self}-{worker}.{extension}"),
            None => format!("round-{self}.{extension}"),
        }
    }
}

impl fmt::Display for ContainerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}_{}", self.batch, self.array, self.task)
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    pub version: u32,
    /// The seconds that a run has between TERM and KILL.
    pub grace: u32,
    pub arrays: Vec<ArrayEntry>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct ArrayEntry {
    pub tasks: usize,
    pub nodes: u32,
    /// The live container that its runs were offered to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recipient: Option<Recipient>,
}

impl Layout {
    pub const VERSION: u32 = 1;
}

#[derive(Debug, PartialEq)]
pub struct Description {
    pub header: Header,
    pub layout: Layout,
    /// The runs of each container, array by array.
    pub members: Vec<Vec<Member>>,
}

impl Description {
    pub fn to_text(&self) -> String {
        let mut text =
            format!("{}\n{}\n", self.header.to_json(), serde_json::to_string(&self.layout).unwrap_or_default());
        for members in &self.members {
            Member::write_line(members.iter().copied(), &mut text);
            text.push('\n');
        }
        text
    }

    pub fn parse_header(text: &str) -> Result<Header, Diagnostic> {
        Header::from_json(text.lines().next().unwrap_or_default())
    }

    pub fn parse(text: &str) -> Result<Self, Diagnostic> {
        let changed = || Diagnostic::error("its description has been changed").hint("`sweep delete` still works");
        let (header, mut lines) = (Self::parse_header(text)?, text.splitn(3, '\n').skip(1));
        let layout: Layout = serde_json::from_str(lines.next().unwrap_or_default()).map_err(|_| changed())?;
        if layout.version > Layout::VERSION {
            return Err(Diagnostic::error("a newer sweep made it").hint("upgrade sweep"));
        }
        let members = Member::parse_lines(lines.next().unwrap_or_default().trim_end())?;
        let tasks = layout.arrays.iter().try_fold(0_usize, |sum, array| sum.checked_add(array.tasks));
        if tasks != Some(members.len()) || layout.arrays.iter().any(|array| !(1..=10_000).contains(&array.nodes)) {
            return Err(changed());
        }
        Ok(Self { header, layout, members })
    }

    pub fn containers(&self) -> impl Iterator<Item = (ContainerId, &ArrayEntry, &[Member])> {
        let batch = self.header.batch.number;
        let arrays = self.layout.arrays.iter().enumerate();
        let tasks = arrays.flat_map(move |(array, entry)| {
            (0..entry.tasks).map(move |task| (ContainerId { batch, array, task }, entry))
        });
        tasks.zip(&self.members).map(|((id, entry), members)| (id, entry, &members[..]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_description_is_read_back_and_one_that_is_cut_short_is_refused() {
        let description = Description {
            header: Header { version: Header::VERSION, ..Header::default() },
            layout: Layout { version: 1, grace: 30, arrays: vec![ArrayEntry { tasks: 2, nodes: 1, recipient: None }] },
            members: vec![vec![Member::default(); 2], vec![Member::default()]],
        };
        let text = description.to_text();
        assert_eq!(Description::parse(&text).unwrap(), description);
        assert!(Description::parse(text.trim_end().rsplit_once('\n').unwrap().0).is_err());
    }

    #[test]
    fn a_container_id_names_nothing_outside_its_batch() {
        let (id, worker) = ContainerId::parse("3/1_20-2").unwrap();
        assert_eq!(id.file(worker, "log"), "round-3/1_20-2.log");
        assert_eq!(ContainerId::parse("../1_2"), None);
    }
}
