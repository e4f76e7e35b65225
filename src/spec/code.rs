//! `[code]` and `[build]`: how the code gets to the runs.

use std::path::PathBuf;

use itertools::Itertools;

use super::read::{At, Many, Reader, Setting, choice, schema, section};
use crate::document::Node;
use crate::error::Diagnostic;

section! {
    /// Where the code comes from.
    pub struct CodeTable {
        /// The image holds it (default), or a snapshot of the project travels with the launch.
        from: CodeSource,
        /// The project root, relative to this file. Default: the git work tree around it, else its folder.
        root: At<String>,
        /// The folder beneath the root in which runs start. Default: the root.
        workdir: At<Inner>,
        /// Globs beneath the root. Default: all that git would not ignore.
        include: Many<At<String>>,
        /// Globs to leave out.
        exclude: Many<At<String>>,
    }
}

choice! {
    #[derive(Default)]
    pub enum CodeSource {
        #[default]
        Image = "image",
        Snapshot = "snapshot",
    }
}

section! {
    /// Builds and pushes `image` before the launch.
    pub struct Build {
        /// The folder to build, relative to the project root.
        context: At<String>,
    }
}

/// A path beneath the project root, without `.` or a last slash.
#[derive(Clone, Debug)]
pub struct Inner(pub String);

schema!(Inner, { "type": "string" });

impl Setting for Inner {
    fn read(node: &Node, reader: &mut Reader<'_>) -> Result<Self, Diagnostic> {
        let path = String::read(node, reader)?;
        if path.starts_with('/') || path.split('/').any(|part| part == "..") {
            let error = Diagnostic::error("this path must lie beneath the project root").at(&node.span);
            return Err(error.hint("write it relative to the root, or move `code.root` up"));
        }
        Ok(Self(path.split('/').filter(|part| !["", "."].contains(part)).join("/")))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Code {
    pub source: CodeSource,
    pub root: Option<At<PathBuf>>,
    /// `None` is the root itself.
    pub workdir: Option<At<String>>,
    pub include: Vec<At<String>>,
    pub exclude: Vec<At<String>>,
}

impl CodeTable {
    pub fn finish(self) -> Code {
        let beside_its_file = |root: At<String>| {
            let folder = root.span.source().folder.clone();
            root.map(|root| folder.join(root))
        };
        Code {
            source: self.from.unwrap_or_default(),
            root: self.root.map(beside_its_file),
            workdir: self.workdir.map(|folder| folder.map(|folder| folder.0)).filter(|folder| !folder.is_empty()),
            include: Many::or_none(self.include),
            exclude: Many::or_none(self.exclude),
        }
    }
}
