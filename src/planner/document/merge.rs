//! Laying one tree over another: tables merge, and everything else replaces.

use super::node::{Content, Entries, Node};
use crate::model::error::{Diagnostic, count};

impl Node {
    /// A table whose keys are all numbers changes those items of a list.
    pub fn merge(&mut self, stronger: Self) -> Result<(), Diagnostic> {
        match (&mut self.content, stronger.content) {
            (Content::Table(ours), Content::Table(theirs)) if !stronger.replaces => {
                let dotted: Vec<String> = ours.keys().filter(|key| key.contains('.')).cloned().collect();
                theirs.into_iter().try_for_each(|(key, node)| merge_entry(ours, &dotted, key, node))
            }
            (Content::List(items), Content::Table(theirs)) if !stronger.replaces && are_indices(&theirs) => {
                let length = items.len();
                theirs.into_iter().try_for_each(|(key, node)| {
                    match key.parse().ok().and_then(|at: usize| items.get_mut(at)) {
                        Some(item) => item.merge(node),
                        None => Err(Diagnostic::error(format!(
                            "there is no item {key} in a list of {}",
                            count(length, "item")
                        ))
                        .at(&node.key)
                        .hint("items count from 0; to make the list longer, set all of it")),
                    }
                })
            }
            (_, content) => {
                *self = Self { content, ..stronger };
                Ok(())
            }
        }
    }

    /// Whether this is a table that addresses the items of a list, as `overrides.0.name` gives.
    pub fn indexes_a_list(&self) -> bool {
        self.entries().is_some_and(are_indices)
    }
}

fn are_indices(entries: &Entries) -> bool {
    !entries.is_empty() && entries.keys().all(|key| key.parse::<usize>().is_ok())
}

/// `dotted` are the keys of `ours` that hold a dot: `a = { b = 1 }` sets a key that is spelled `a.b`.
fn merge_entry(ours: &mut Entries, dotted: &[String], key: String, mut node: Node) -> Result<(), Diagnostic> {
    if let Some(existing) = ours.get_mut(&key) {
        return existing.merge(node);
    }
    if let Some(children) = node.entries_mut().filter(|children| !children.is_empty() && !dotted.is_empty()) {
        for (name, child) in std::mem::take(children) {
            let (spelled, prefix) = (format!("{key}.{name}"), format!("{key}.{name}."));
            if dotted.iter().any(|other| *other == spelled || other.starts_with(&prefix)) {
                merge_entry(ours, dotted, spelled, child)?;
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
