//! A sweep's merged layers, with the files that they name.

use std::sync::Arc;

use super::base::BaseChange;
use super::files::{Files, named_path, read_tree};
use super::parents::Parents;
use crate::model::error::{Diagnostic, Diagnostics, Source};
use crate::model::value::KeyPath;
use crate::planner::document::{Content, Node};

/// All that a sweep is made of. From here on, no stage reads a file of the user's to plan it.
#[derive(Clone, Debug)]
pub struct Loaded {
    pub root: Node,
    pub template: Option<Arc<Source>>,
    pub schema: Option<Node>,
    pub base_changes: Vec<BaseChange>,
    /// The keys of each layer's `[derived]`, weakest first.
    pub derived_layers: Vec<Vec<KeyPath>>,
    /// What `[after]` has found. The engine sets it, since that takes the results of another sweep.
    pub parents: Option<Parents>,
}

impl Loaded {
    /// Returns whether any text of the sweep may use a template variable, such as `git`, that is costly to find out.
    pub fn mentions(&self, word: &str) -> bool {
        mentions(&self.root, word) || self.template.as_ref().is_some_and(|source| source.text.contains(word))
    }

    pub(super) fn read_named_files(&mut self, files: &dyn Files, diagnostics: &mut Diagnostics) {
        let template = self.root.get("kubernetes").and_then(|table| table.get("template"));
        if let Some((path, span)) = template.and_then(named_path) {
            self.template = diagnostics.keep(files.read(&path, Some(span)));
        }
        if let Some((path, span)) = self.root.get("schema").and_then(named_path) {
            self.schema = read_tree(files, &path, span, diagnostics);
            if self.schema.as_ref().and_then(Node::entries).is_some_and(|entries| entries.is_empty()) {
                let warning = Diagnostic::warning("this schema holds no keys, so it checks nothing").at(span);
                diagnostics.push(warning.hint("check that it is the right file, and that it was saved"));
            }
        }
    }
}

/// Returns whether any text in this tree holds `word`.
pub fn mentions(node: &Node, word: &str) -> bool {
    match &node.content {
        Content::Scalar(value) => value.as_str().is_some_and(|text| text.contains(word)),
        Content::List(items) => items.iter().any(|item| mentions(item, word)),
        Content::Table(entries) => entries.values().any(|item| mentions(item, word)),
    }
}
