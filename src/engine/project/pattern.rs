//! A glob from the top of a folder, which takes in all that lies beneath what it names.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use crate::model::error::{Diagnostic, Result};
use crate::planner::spec::At;

#[derive(Clone)]
pub struct Pattern {
    glob: GlobMatcher,
    /// The folders before its first wildcard.
    stem: PathBuf,
}

impl Pattern {
    pub fn new(written: &At<String>) -> Result<Self, Diagnostic> {
        let refuse = |message: String| Diagnostic::error(message).at(&written.span);
        if written.starts_with('/') || written.split('/').any(|part| part == "..") {
            return Err(refuse("a glob cannot leave the project root".to_owned()).hint("move `code.root` up instead"));
        }
        let pattern = written.trim_start_matches("./").trim_end_matches('/');
        Self::compile(if ["", "."].contains(&pattern) { "**" } else { pattern })
            .map_err(|error| refuse(error.to_string()).hint("write a glob such as src/**/*.py"))
    }

    pub fn compile(pattern: &str) -> Result<Self, globset::Error> {
        let stem = pattern.split('/').take_while(|part| !part.contains(['*', '?', '[', '{', '\\'])).collect();
        Ok(Self { glob: GlobBuilder::new(pattern).literal_separator(true).build()?.compile_matcher(), stem })
    }

    /// Returns whether it names this path or a folder around it.
    pub fn covers(&self, path: &Path) -> bool {
        path.ancestors().any(|path| !path.as_os_str().is_empty() && self.glob.is_match(path))
    }

    pub fn may_reach(&self, path: &Path) -> bool {
        self.stem.starts_with(path) || path.starts_with(&self.stem)
    }
}

/// To git and to the engines a brace is plain text.
pub fn with_plain_braces(glob: &str) -> String {
    glob.replace("\\{", "{").replace("\\}", "}").replace('{', "\\{").replace('}', "\\}")
}
