//! One value that is passed to the program, with its name and what is known about its key.

use std::fmt::{self, Write};

use itertools::Itertools;

use super::marks::Marks;
use crate::model::value::Value;

/// One part of the name that the program knows a value by.
#[derive(Clone, Copy, PartialEq)]
pub enum Segment<'a> {
    Key(&'a str),
    /// A key that is a number, a boolean or null.
    TypedKey(&'a str),
    Index(usize),
}

impl fmt::Display for Segment<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Key(key) | Self::TypedKey(key) => f.write_str(key),
            Self::Index(index) => index.fmt(f),
        }
    }
}

/// What is known about one key of the config, given the keys above it.
#[derive(Clone, Copy)]
pub struct KeyState<'a> {
    /// What the variant does to this key, if it changes or renames the key or one beneath it.
    pub marks: Option<&'a Marks<'a>>,
    /// The key's value in `base`. It is looked up only where it can matter.
    pub base: Option<&'a Value>,
    /// Whether the key or one of its parents is replaced.
    pub in_replaced_subtree: bool,
    /// Whether the key is to be passed with everything beneath it, and not only with what changed.
    pub passes_all: bool,
    /// Whether a parent was passed as one value. Beneath it, only renamed keys still have to be found.
    pub is_parent_passed: bool,
    /// Whether the name has only parts like `a_1`, which every style passes unchanged.
    pub is_plain: bool,
    /// The rename that applies: its position in `rename`, and the depth in the path at which the new name starts.
    pub rename: Option<(usize, usize)>,
}

impl KeyState<'_> {
    pub fn is_replaced(&self) -> bool {
        self.marks.is_some_and(|marks| marks.is_replaced)
    }

    pub fn has_changes(&self) -> bool {
        self.marks.is_some_and(|marks| marks.has_changes)
    }

    pub fn loses_keys(&self) -> bool {
        self.marks.is_some_and(|marks| marks.loses_keys)
    }
}

/// One value to pass.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    /// The value's dotted key in the config.
    pub key: &'a str,
    /// The name that the program knows it by.
    pub name: &'a [Segment<'a>],
    pub value: &'a Value,
    pub state: &'a KeyState<'a>,
}

impl Entry<'_> {
    /// Returns whether the name equals the key and has only parts like `a_1`.
    pub fn is_plain(&self) -> bool {
        self.state.is_plain
    }

    pub fn is_renamed(&self) -> bool {
        self.state.rename.is_some()
    }

    pub fn write_name(&self, out: &mut String) {
        if self.is_renamed() { _ = write!(out, "{}", self.name.iter().format(".")) } else { out.push_str(self.key) }
    }

    /// Returns the parts of the name, without the list indices.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.name.iter().filter_map(|segment| match segment {
            Segment::Key(key) | Segment::TypedKey(key) => Some(*key),
            Segment::Index(_) => None,
        })
    }
}
