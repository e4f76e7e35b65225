//! Config values: the tree, paths into it, and its text and hashed forms.
//!
//! Subtrees are shared and copied on write, so that a run costs little more than the keys it changes.

mod canonical;
mod glob;
mod label;
mod path;
mod table;
pub mod text;
pub mod url;

use std::sync::Arc;

use serde::ser::{Serialize, Serializer};

pub use canonical::{hex, write_canonical, write_canonical_table};
pub use glob::KeyGlobs;
pub use label::{is_dns_label, is_label_word};
pub use path::{KeyPath, PathError};
pub use table::Table;

/// `1` and `1.0` are different values, and NaN equals itself: equality means "the same config".
#[derive(Clone, Debug)]
pub enum Value {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(Arc<str>),
    List(Arc<Vec<Value>>),
    Table(Arc<Table>),
}

impl Value {
    /// The type, as it reads in a sentence.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Int(_) => "an integer",
            Self::Float(_) => "a float",
            Self::Str(_) => "a string",
            Self::List(_) => "a list",
            Self::Table(_) => "a table",
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Str(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_number(&self) -> Option<f64> {
        match *self {
            Self::Int(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            _ => None,
        }
    }

    pub fn as_table(&self) -> Option<&Table> {
        match self {
            Self::Table(table) => Some(table),
            _ => None,
        }
    }

    /// How many values this is, counting 16 bytes of text as one.
    pub fn weight(&self) -> u128 {
        1 + match self {
            Self::Str(text) => text.len() as u128 / 16,
            Self::List(items) => items.iter().map(Self::weight).sum(),
            Self::Table(table) => table.iter().map(|(_, value)| value.weight()).sum(),
            _ => 0,
        }
    }

    /// This value with every string in it, keys aside, passed through `change`.
    pub fn map_strings(&self, change: &impl Fn(&str) -> String) -> Self {
        match self {
            Self::Str(text) => change(text).into(),
            Self::List(items) => items.iter().map(|item| item.map_strings(change)).collect(),
            Self::Table(table) => {
                let entries = table.iter().map(|(key, value)| (key, value.map_strings(change)));
                entries.collect::<Table>().into()
            }
            scalar => scalar.clone(),
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan()),
            (Self::Str(a), Self::Str(b)) => Arc::ptr_eq(a, b) || a == b,
            (Self::List(a), Self::List(b)) => Arc::ptr_eq(a, b) || a == b,
            (Self::Table(a), Self::Table(b)) => Arc::ptr_eq(a, b) || a == b,
            _ => false,
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Str(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Str(text.into())
    }
}

impl From<Table> for Value {
    fn from(table: Table) -> Self {
        Self::Table(Arc::new(table))
    }
}

impl FromIterator<Value> for Value {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        Self::List(Arc::new(items.into_iter().collect()))
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(value) => serializer.serialize_bool(*value),
            Self::Int(value) => serializer.serialize_i64(*value),
            Self::Float(value) => serializer.serialize_f64(*value),
            Self::Str(value) => serializer.serialize_str(value),
            Self::List(items) => serializer.collect_seq(items.iter()),
            Self::Table(table) => table.serialize(serializer),
        }
    }
}

impl Serialize for Table {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}
