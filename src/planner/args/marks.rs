//! The keys that a variant changes, removes or renames, as a tree that is walked beside each config.

use std::collections::BTreeMap;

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
        let base_changes: &[_] = if spec.args.only_overrides == Some(true) { &spec.base_changes } else { &[] };
        let in_base = base_changes.iter().map(|change| &change.path);
        let changed = variant.changes().map(|(path, ..)| path).chain(in_base).map(|path| (path, false));
        for (path, is_unset) in changed.chain(variant.unset.iter().map(|(path, _)| (path, true))) {
            let marks = path.segments().iter().fold(&mut root, |marks, segment| {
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
