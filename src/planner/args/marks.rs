//! The keys that a variant changes, removes or renames, as a tree that is walked beside each config.

use std::collections::BTreeMap;

use crate::model::value::KeyPath;
use crate::planner::spec::{Spec, Variant};

#[derive(Default)]
pub struct Marks<'a> {
    children: BTreeMap<&'a str, Marks<'a>>,
    /// Whether the key is set, swept, derived or unset, so that nothing of its value in `base` is left.
    pub is_replaced: bool,
    /// Whether the key, or one beneath it, is replaced.
    pub has_changes: bool,
    /// Whether a key beneath this one is unset.
    pub loses_keys: bool,
    /// The key's position in `rename`, and its new name.
    pub rename: Option<(usize, &'a str)>,
}

impl<'a> Marks<'a> {
    pub fn new(spec: &'a Spec, variant: &'a Variant) -> Self {
        let mut root = Self::default();
        let segments = |path: &'a KeyPath| path.segments().iter().map(String::as_str).collect::<Vec<_>>();
        let mut changed: Vec<_> = variant.changes().map(|(path, ..)| segments(path)).collect();
        if spec.args.only_overrides == Some(true) {
            // The program loads `base` by itself, but neither what later layers change in it nor what is inherited.
            changed.extend(spec.base_changes.iter().map(|change| segments(&change.path)));
            changed.extend(variant.inherited_keys(&spec.base.to_table()));
        }
        let unset = variant.unset.iter().map(|(path, _)| (segments(path), true));
        for (path, is_unset) in changed.into_iter().map(|path| (path, false)).chain(unset) {
            let marks = path.into_iter().fold(&mut root, |marks, segment| {
                marks.has_changes = true;
                marks.loses_keys |= is_unset;
                marks.children.entry(segment).or_default()
            });
            (marks.is_replaced, marks.has_changes) = (true, true);
        }
        for (position, (key, name)) in spec.args.rename.iter().flat_map(|renames| &renames.0).enumerate() {
            let marks = key.split('.').fold(&mut root, |marks, segment| marks.children.entry(segment).or_default());
            marks.rename = Some((position, name));
        }
        root
    }

    /// Returns the marks of the child `key`. A key of a base file may hold dots, and then it spans several levels here.
    pub fn at(&self, key: &str) -> Option<&Self> {
        key.split('.').try_fold(self, |marks, segment| marks.children.get(segment))
    }

    pub fn item(&self, index: usize) -> Option<&Self> {
        self.children.iter().find(|(segment, _)| segment.parse() == Ok(index)).map(|(_, marks)| marks)
    }

    pub fn replaces_a_child(&self) -> bool {
        self.children.values().any(|child| child.is_replaced)
    }
}
