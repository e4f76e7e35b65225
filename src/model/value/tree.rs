//! A config is a tree of values and tables. Each type holds the other, so they share this file.
//!
//! Subtrees are shared and copied on write, so that a run costs little more than the keys it changes.

use std::sync::{Arc, OnceLock};

use indexmap::IndexSet;
use serde::ser::{Serialize, Serializer};

/// One value of a config. Equality means "the same config", so `1` differs from `1.0`, and NaN equals itself.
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
    /// Returns the name of the type for use in a message, such as "an integer".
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

    /// Returns the size in values, nested ones included. Every 16 bytes of text count as one more value.
    pub fn weight(&self) -> u128 {
        1 + match self {
            Self::Str(text) => text.len() as u128 / 16,
            Self::List(items) => items.iter().map(Self::weight).sum(),
            Self::Table(table) => table.iter().map(|(_, value)| value.weight()).sum(),
            _ => 0,
        }
    }

    /// Returns a copy in which every string has been passed through `change`. Keys are left as they are.
    pub fn map_strings(&self, change: &impl Fn(&str) -> String) -> Self {
        match self {
            Self::Str(text) => change(text).into(),
            Self::List(items) => items.iter().map(|item| item.map_strings(change)).collect(),
            Self::Table(table) => {
                let entries = table.iter().map(|(key, value)| (key, value.map_strings(change)));
                Table { has_typed_keys: table.has_typed_keys, ..entries.collect() }.into()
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

/// An ordered table whose keys are shared between its copies.
#[derive(Clone, Debug, Default)]
pub struct Table {
    keys: Arc<Keys>,
    values: Vec<Value>,
    /// Whether its keys that read as numbers, booleans or null are meant as those, and not as text. It matters only to
    /// how the table is written, and is no part of equality or of a run's id.
    pub has_typed_keys: bool,
}

#[derive(Clone, Debug, Default)]
struct Keys {
    names: IndexSet<Arc<str>>,
    /// The positions of the names, sorted by their bytes. They are computed once for all runs that share these keys.
    sorted: OnceLock<Vec<usize>>,
}

impl Table {
    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.position(key).map(|at| &self.values[at])
    }

    pub(super) fn position(&self, key: &str) -> Option<usize> {
        self.keys.names.get_index_of(key)
    }

    pub(super) fn value_at(&self, position: usize) -> &Value {
        &self.values[position]
    }

    pub(super) fn value_at_mut(&mut self, position: usize) -> &mut Value {
        &mut self.values[position]
    }

    /// Sets a key. A key that is already there keeps its position.
    pub fn insert(&mut self, key: &str, value: Value) {
        match self.position(key) {
            Some(at) => self.values[at] = value,
            None => {
                self.names_mut().insert(key.into());
                self.values.push(value);
            }
        }
    }

    pub(super) fn remove_at(&mut self, position: usize) {
        self.names_mut().shift_remove_index(position);
        self.values.remove(position);
    }

    fn names_mut(&mut self) -> &mut IndexSet<Arc<str>> {
        let keys = Arc::make_mut(&mut self.keys);
        keys.sorted.take();
        &mut keys.names
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> + Clone {
        self.keys.names.iter().map(|key| &**key)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> + Clone {
        self.keys().zip(&self.values)
    }

    pub(super) fn sorted(&self) -> impl Iterator<Item = (&str, &Value)> {
        let names = &self.keys.names;
        let order = self.keys.sorted.get_or_init(|| {
            let mut order: Vec<usize> = (0..names.len()).collect();
            order.sort_unstable_by_key(|&at| &names[at]);
            order
        });
        order.iter().map(|&at| (&*names[at], &self.values[at]))
    }

    /// Saves memory by sharing `other`'s keys, at every depth where the two tables have the same ones.
    pub fn share_keys_with(&mut self, other: &Self) {
        if !Arc::ptr_eq(&self.keys, &other.keys) {
            if !self.keys().eq(other.keys()) {
                return;
            }
            self.keys = other.keys.clone();
            self.values.shrink_to_fit();
        }
        for pair in self.values.iter_mut().zip(&other.values) {
            if let (Value::Table(ours), Value::Table(theirs)) = pair
                && let Some(ours) = Arc::get_mut(ours)
            {
                ours.share_keys_with(theirs);
            }
        }
    }
}

/// Two tables are equal whatever the order of their keys.
impl PartialEq for Table {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.sorted().eq(other.sorted())
    }
}

impl<K: AsRef<str>> FromIterator<(K, Value)> for Table {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(entries: I) -> Self {
        let mut table = Self::default();
        for (key, value) in entries {
            table.insert(key.as_ref(), value);
        }
        table
    }
}

impl Serialize for Table {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}
