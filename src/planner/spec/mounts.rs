//! `[[mounts]]`: the volumes in every container.

use super::names::{AbsolutePath, ObjectName};
use super::read::{Reader, Setting, section};
use crate::model::error::Diagnostic;
use crate::planner::document::Node;

section! {
    /// A volume in every container.
    pub struct MountTable {
        /// The name of a PersistentVolumeClaim.
        pvc: ObjectName,
        /// A folder of the node.
        host_path: AbsolutePath,
        /// Where it appears in the container.
        path: AbsolutePath,
        read_only: bool,
    }
}

#[derive(Clone, Debug, schemars::JsonSchema)]
#[schemars(with = "MountTable")]
pub struct Mount {
    pub source: Volume,
    pub path: String,
    pub read_only: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Volume {
    Claim(String),
    HostPath(String),
}

impl Setting for Mount {
    fn read(node: &Node, reader: &mut Reader<'_>) -> Result<Self, Diagnostic> {
        let table: MountTable = reader.read_whole(node)?;
        let (source, path) = match (table.pvc, table.host_path, table.path) {
            (Some(claim), None, Some(path)) => (Volume::Claim(claim.0), path.0),
            (None, Some(folder), Some(path)) => (Volume::HostPath(folder.0), path.0),
            _ => {
                return Err(Diagnostic::error("a mount needs `path`, and one of `pvc` and `host_path`")
                    .at(&node.span)
                    .hint("for example: { pvc = \"datasets\", path = \"/data\" }"));
            }
        };
        Ok(Self { source, path, read_only: table.read_only.unwrap_or(false) })
    }
}
