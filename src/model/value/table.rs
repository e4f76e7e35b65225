//! An ordered table whose keys are shared between its copies.

use std::sync::{Arc, OnceLock};

use indexmap::IndexSet;

use super::Value;

#[derive(Clone, Debug, Default)]
pub struct Table {
    keys: Arc<Keys>,
    values: Vec<Value>,
}

#[derive(Clone, Debug, Default)]
struct Keys {
    names: IndexSet<Arc<str>>,
    /// Positions in byte order of the names, worked out once for all runs that have these keys.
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

    /// Sets a key, which keeps its place if it was there.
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

    /// Frees this table's own copy of its keys wherever `other` has the same ones.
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

/// The order of keys does not count.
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
