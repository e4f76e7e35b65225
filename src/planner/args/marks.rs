//! The keys that a variant changes, removes or renames, as a tree that is walked beside each config.

use std::collections::BTreeMap;

use crate::planner::spec::{Spec, Variant};

#[derive(Default)]
pub struct Marks<'a> {
    children: BTreeMap<&'a str, Marks<'a>>,
    /// It is set, swept, derived or unset, so nothing of its value in `base` is left.
    pub is_replaced: bool,
    /// It is replaced, or something beneath it is.
    pub is_touched: bool,
    /// Something beneath it is unset.
    pub loses_keys: bool,
    /// Its place in `rename`, and its new name.
    pub rename: Option<(usize, &'a str)>,
}

impl<'a> Marks<'a> {
    pub fn new(spec: &'a Spec, variant: &'a Variant) -> Self {
        let mut root = Self::default();
        let in_base =
            spec.base_changes.iter().filter(|_| spec.args.only_overrides == Some(true)).map(|change| &change.path);
        let changed = variant.changes().map(|(path, ..)| path).chain(in_base).map(|path| (path, false));
        for (path, is_unset) in changed.chain(variant.unset.iter().map(|(path, _)| (path, true))) {
            let marks = path.segments().iter().fold(&mut root, |marks, segment| {
                marks.is_touched = true;
                marks.loses_keys |= is_unset;
                marks.children.entry(segment).or_default()
            });
            (marks.is_replaced, marks.is_touched) = (true, true);
        }
        for (place, (key, name)) in spec.args.rename.iter().flat_map(|renames| &renames.0).enumerate() {
            let marks = key.split('.').fold(&mut root, |marks, segment| marks.children.entry(segment).or_default());
            marks.rename = Some((place, name));
        }
        root
    }

    /// A key of a base file may hold dots, and paths then name it in several steps.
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
