//! Merges one tree into another. Tables merge key by key, and every other value is replaced.

use super::node::{Content, Entries, Node};
use crate::model::error::{Diagnostic, count};

impl Node {
    /// Merges `stronger` into this node. Merged into a list, a table whose keys are all numbers changes those items.
    pub fn merge(&mut self, stronger: Self) -> Result<(), Diagnostic> {
        match (&mut self.content, stronger.content) {
            (Content::Table(ours), Content::Table(theirs)) if !stronger.replaces => {
                self.has_typed_keys |= stronger.has_typed_keys;
                let dotted_keys: Vec<String> = ours.keys().filter(|key| key.contains('.')).cloned().collect();
                theirs.into_iter().try_for_each(|(key, node)| merge_entry(ours, &dotted_keys, key, node))
            }
            (Content::List(items), Content::Table(theirs)) if !stronger.replaces && are_indices(&theirs) => {
                let length = items.len();
                for (key, node) in theirs {
                    let Some(item) = key.parse().ok().and_then(|index: usize| items.get_mut(index)) else {
                        let message = format!("there is no item {key} in a list of {}", count(length, "item"));
                        let hint = "items count from 0; to make the list longer, set all of it";
                        return Err(Diagnostic::error(message).at(&node.key).hint(hint));
                    };
                    item.merge(node)?;
                }
                Ok(())
            }
            (_, content) => {
                *self = Self { content, ..stronger };
                Ok(())
            }
        }
    }

    /// Returns whether this is a table that addresses the items of a list, as `overrides.0.name` produces.
    pub fn indexes_a_list(&self) -> bool {
        self.entries().is_some_and(are_indices)
    }
}

fn are_indices(entries: &Entries) -> bool {
    !entries.is_empty() && entries.keys().all(|key| key.parse::<usize>().is_ok())
}

/// Merges one entry into `ours`. `dotted_keys` are the keys of `ours` that hold a dot. They matter because
/// `a = { b = 1 }` also sets a key that is spelled `a.b`.
fn merge_entry(ours: &mut Entries, dotted_keys: &[String], key: String, mut node: Node) -> Result<(), Diagnostic> {
    if let Some(existing) = ours.get_mut(&key) {
        return existing.merge(node);
    }
    if !dotted_keys.is_empty()
        && let Some(children) = node.entries_mut()
        && !children.is_empty()
    {
        for (name, child) in std::mem::take(children) {
            let (full_key, prefix) = (format!("{key}.{name}"), format!("{key}.{name}."));
            if dotted_keys.iter().any(|other| *other == full_key || other.starts_with(&prefix)) {
                merge_entry(ours, dotted_keys, full_key, child)?;
            } else {
                children.insert(name, child);
            }
        }
        if children.is_empty() {
            return Ok(());
        }
    }
    ours.insert(key, node);
    Ok(())
}
