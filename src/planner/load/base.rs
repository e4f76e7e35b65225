//! Separates the base, which a program can load by itself, from what later layers change in it.

use crate::model::value::{KeyPath, Value};
use crate::planner::document::Node;

/// A key of `base` that comes from `--set`, a profile, or an inline table over a base file.
#[derive(Clone, Debug)]
pub struct BaseChange {
    pub path: KeyPath,
    /// What was there without the change.
    pub before: Option<Value>,
}

/// One of the files or inline tables of a layer's `base`.
pub struct BasePart {
    pub table: Node,
    pub is_file: bool,
}

#[derive(Default)]
pub struct BaseHistory {
    original: Option<Node>,
    has_file: bool,
    changed: Vec<KeyPath>,
}

impl BaseHistory {
    /// `on_request` says that the layer is a profile or a `--set`.
    pub fn add(&mut self, part: BasePart, on_request: bool) {
        self.has_file |= part.is_file;
        if !part.is_file && (on_request || self.has_file) {
            self.note_leaves(&KeyPath::default(), &part.table);
        } else if let Some(original) = &mut self.original {
            // The merge of the layers themselves reports what does not fit.
            _ = original.merge(part.table);
        } else {
            self.original = Some(part.table);
        }
    }

    fn note_leaves(&mut self, path: &KeyPath, node: &Node) {
        match node.entries().filter(|entries| !entries.is_empty()) {
            Some(entries) => entries.iter().for_each(|(key, child)| self.note_leaves(&path.child(key), child)),
            None if path.segments().is_empty() => {}
            None => self.changed.push(path.clone()),
        }
    }

    /// Returns the changes. `base` is the result of all layers.
    pub fn changes(&self, base: &Node) -> Vec<BaseChange> {
        let nothing = Node::empty_table(base.span.clone());
        let change = |path: &KeyPath| {
            let (old, depth) = self.original.as_ref().unwrap_or(&nothing).toward(path);
            let (path, before) = match depth == path.segments().len() || old.scalar().is_some() {
                true => (KeyPath::from(&path.segments()[..depth]), Some(old)),
                false => (path.clone(), None),
            };
            let (new, depth) = base.toward(&path);
            let only_merged = new.entries().is_some() && before.is_some_and(|old| old.entries().is_some());
            (depth == path.segments().len() && !only_merged)
                .then(|| BaseChange { path, before: before.map(Node::to_value) })
        };
        self.changed.iter().filter_map(change).collect()
    }
}
