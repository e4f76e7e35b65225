//! One value that is passed to the program, with its name and what is known about its key.

use std::fmt::{self, Write};

use itertools::Itertools;

use super::marks::Marks;
use crate::model::value::Value;

#[derive(Clone, Copy, PartialEq)]
pub enum Segment<'a> {
    Key(&'a str),
    Index(usize),
}

impl fmt::Display for Segment<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Key(key) => f.write_str(key),
            Self::Index(index) => index.fmt(f),
        }
    }
}

/// What is known at one value of the config.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub marks: Option<&'a Marks<'a>>,
    /// What `base` has here. It is looked up only where it can matter.
    pub base: Option<&'a Value>,
    /// It or a parent is replaced.
    pub is_new: bool,
    /// It is passed with all that is beneath it.
    pub is_wanted: bool,
    /// A parent went whole, so only renamed keys are still looked for.
    pub is_sent: bool,
    /// Its name has only parts like `a_1`, which every style takes as they are.
    pub is_plain: bool,
    /// The rename that it falls under, and where in the path the new name starts.
    pub rename: Option<(usize, usize)>,
}

impl Place<'_> {
    pub fn is_replaced(&self) -> bool {
        self.marks.is_some_and(|marks| marks.is_replaced)
    }

    pub fn is_touched(&self) -> bool {
        self.marks.is_some_and(|marks| marks.is_touched)
    }

    pub fn loses_keys(&self) -> bool {
        self.marks.is_some_and(|marks| marks.loses_keys)
    }
}

/// One value to pass.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    /// Its dotted key in the config.
    pub key: &'a str,
    /// The name that the program knows it by.
    pub name: &'a [Segment<'a>],
    pub value: &'a Value,
    pub place: &'a Place<'a>,
}

impl Entry<'_> {
    /// Whether its name is its key, and has only parts like `a_1`.
    pub fn is_plain(&self) -> bool {
        self.place.is_plain
    }

    pub fn is_renamed(&self) -> bool {
        self.place.rename.is_some()
    }

    pub fn write_name(&self, out: &mut String) {
        if self.is_renamed() { _ = write!(out, "{}", self.name.iter().format(".")) } else { out.push_str(self.key) }
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.name.iter().filter_map(|segment| match segment {
            Segment::Key(key) => Some(*key),
            Segment::Index(_) => None,
        })
    }
}
