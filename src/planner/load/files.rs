//! How the planner gets the files that a sweep names, since it does no I/O itself.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::model::error::{Diagnostic, Diagnostics, Source, Span};
use crate::planner::document::{Node, parse_json, parse_toml, parse_yaml};

pub trait Files {
    /// `named_at` is where another file names this one.
    fn read(&self, path: &Path, named_at: Option<&Span>) -> Result<Arc<Source>, Diagnostic>;

    /// Returns a path that is the same for every way of naming one file.
    fn canonical(&self, path: &Path) -> PathBuf;

    /// Returns the path from the root, without following links.
    fn absolute(&self, path: &Path) -> PathBuf;
}

/// Reads a TOML, YAML or JSON file, by its extension.
pub fn read_tree(files: &dyn Files, path: &Path, named_at: &Span, diagnostics: &mut Diagnostics) -> Option<Node> {
    let parse = match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "toml" => parse_toml,
        "yaml" | "yml" => parse_yaml,
        "json" => parse_json,
        _ => {
            let error = Diagnostic::error(format!("cannot tell the format of `{}`", path.display()));
            diagnostics.push(error.at(named_at).hint("its name must end in .toml, .yaml, .yml or .json"));
            return None;
        }
    };
    let source = diagnostics.keep(files.read(path, Some(named_at)))?;
    parse(&source, diagnostics)
}

/// Returns the file that a string names, relative to the file in which the string stands.
pub fn named_path(node: &Node) -> Option<(PathBuf, &Span)> {
    Some((node.span.source().folder.join(node.as_str()?), &node.span))
}
