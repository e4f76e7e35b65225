//! Edits a config as Hydra does, and keeps track of the settings that have been read from it.

use indexmap::IndexMap;

use crate::model::error::{Diagnostic, Diagnostics, Span};
use crate::model::value::Value;
use crate::planner::document::{Content, MAX_DEPTH, Node};
use crate::planner::import::fields;

/// Merges tables key by key. Anything else is replaced.
pub fn merge(weaker: &mut Node, stronger: Node) {
    match (weaker.entries_mut(), stronger.content) {
        (Some(ours), Content::Table(theirs)) => {
            for (key, node) in theirs {
                match ours.get_mut(&key) {
                    Some(own) => merge(own, node),
                    None => _ = ours.insert(key, node),
                }
            }
        }
        (_, content) => *weaker = Node { content, ..stronger },
    }
}

/// Returns `node` beneath the parts of a dotted path, which may be empty.
pub fn nested(path: &str, node: Node) -> Node {
    path.rsplit('.').filter(|part| !part.is_empty()).take(MAX_DEPTH).fold(node, Node::nested_under)
}

/// Returns a value from the command line as a node, all of whose parts are at `span`.
pub fn node_of(value: &Value, span: &Span) -> Node {
    let content = match value {
        Value::List(items) => Content::List(items.iter().map(|item| node_of(item, span)).collect()),
        Value::Table(table) => {
            Content::Table(table.iter().map(|(key, item)| (key.to_owned(), node_of(item, span))).collect())
        }
        _ => Content::Scalar(value.clone()),
    };
    Node::new(content, span.clone())
}

/// Follows a dotted path as far as it leads through tables, whose keys may have dots themselves. Returns the last table
/// and the rest of the path.
pub fn descend<'a, 'b>(node: &'a mut Node, path: &'b str) -> (&'a mut Node, &'b str) {
    let is_table = |at: &usize| node.entries().and_then(|entries| entries.get(&path[..*at])?.entries()).is_some();
    let Some(at) = path.match_indices('.').map(|(at, _)| at).rfind(is_table) else { return (node, path) };
    descend(&mut node.entries_mut().expect("it has the key")[&path[..at]], &path[at + 1..])
}

pub fn remove(node: &mut Node, path: &str) -> Option<Node> {
    let (table, key) = descend(node, path);
    table.entries_mut()?.shift_remove(key)
}

/// Replaces each string that is one whole `${reference}` to a scalar. `overrides` win over the config at `root`.
pub fn resolve(node: &mut Node, root: &Node, overrides: &IndexMap<&str, &Value>) {
    let target = |value: &Value| {
        let path = value.as_str()?.strip_prefix("${")?.strip_suffix('}')?;
        let in_config = || path.split('.').try_fold(root, Node::get)?.scalar();
        overrides.get(path).copied().or_else(in_config).cloned()
    };
    match &mut node.content {
        Content::Table(entries) => entries.values_mut().for_each(|item| resolve(item, root, overrides)),
        Content::List(items) => items.iter_mut().for_each(|item| resolve(item, root, overrides)),
        // References may form a circle.
        Content::Scalar(value) => {
            if let Some(resolved) = std::iter::successors(target(value), target).take(MAX_DEPTH).last() {
                *node = Node { key: node.key.clone(), ..node_of(&resolved, &node.span) };
            }
        }
    }
}

/// `hydra.sweeper`. A reader takes out each setting that it carries over, so that all the others can be reported.
pub struct SweeperSettings(pub Node);

impl SweeperSettings {
    pub fn has(&self, key: &str) -> bool {
        fields::optional(&self.0, key).is_some()
    }

    /// Takes the setting at a dotted path, unless it is missing or null.
    pub fn take(&mut self, path: &str) -> Option<Node> {
        remove(&mut self.0, path).filter(|node| node.scalar() != Some(&Value::Null))
    }

    /// Takes a setting and converts it. A mistake in it is reported, and gives `None`.
    pub fn read<T>(
        &mut self,
        path: &str,
        convert: impl FnOnce(&Node) -> Result<T, Diagnostic>,
        diagnostics: &mut Diagnostics,
    ) -> Option<T> {
        diagnostics.keep(convert(&self.take(path)?))
    }

    /// Warns of each setting that was not taken.
    pub fn report_rest(&self, diagnostics: &mut Diagnostics) {
        report("hydra.sweeper", &self.0, diagnostics);
    }
}

fn report(path: &str, node: &Node, diagnostics: &mut Diagnostics) {
    if let Some(entries) = node.entries() {
        return entries.iter().for_each(|(key, inner)| report(&format!("{path}.{key}"), inner, diagnostics));
    }
    let hint = match path.rsplit('.').next().unwrap_or_default() {
        _ if node.scalar() == Some(&Value::Null) => return,
        "storage" => "the study's earlier trials are not read; this search learns from the sweep's own runs",
        "max_failure_rate" => "a failed run does not end the search; `max_failures` ends one in which none succeeds",
        "outcome_constraints" => "the search ignores them; name those metrics too, and use `sweep results --where`",
        _ if path.contains(".early_stop.") => "the search goes on to its last trial, even if it stops improving",
        _ => "it tunes that sweeper, and has no equal in a sweep file",
    };
    diagnostics.push(fields::left_out(path, node).hint(hint));
}
