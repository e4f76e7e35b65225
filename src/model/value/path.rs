//! Dotted paths, and reading and changing a table through them.

use std::fmt;
use std::sync::Arc;

use super::tree::{Table, Value};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct KeyPath(Vec<String>);

impl KeyPath {
    pub fn parse(dotted: &str) -> Self {
        Self(dotted.split('.').map(str::to_owned).collect())
    }

    pub fn segments(&self) -> &[String] {
        &self.0
    }

    pub fn child(&self, segment: &str) -> Self {
        Self(self.0.iter().cloned().chain([segment.to_owned()]).collect())
    }

    /// Returns the segments of each path that this one lies beneath.
    pub fn parents(&self) -> impl Iterator<Item = &[String]> {
        (1..self.0.len()).map(|end| &self.0[..end])
    }

    /// Returns whether this path is `other` or lies beneath it.
    pub fn starts_with(&self, other: &Self) -> bool {
        self.0.starts_with(&other.0)
    }

    pub fn is_beneath(&self, other: &Self) -> bool {
        self.starts_with(other) && self != other
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.starts_with(other) || other.starts_with(self)
    }
}

impl From<&[String]> for KeyPath {
    fn from(segments: &[String]) -> Self {
        Self(segments.to_vec())
    }
}

impl fmt::Display for KeyPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("."))
    }
}

/// The reason why a path cannot be set. `parent` is the part of the path that exists.
#[derive(Debug, PartialEq)]
pub enum PathError {
    BeneathScalar { parent: KeyPath, kind: &'static str },
    NoSuchItem { parent: KeyPath, length: usize },
}

impl Table {
    /// Returns the position of the entry that `segments` start with, and how many segments its key spans. A key of a
    /// base file may hold dots, and then it spans several.
    fn find_entry(&self, segments: &[String]) -> Option<(usize, usize)> {
        if let Some(position) = self.position(segments.first()?) {
            return Some((position, 1));
        }
        (2..=segments.len()).find_map(|spanned| Some((self.position(&segments[..spanned].join("."))?, spanned)))
    }

    pub fn at(&self, path: &KeyPath) -> Option<&Value> {
        let (position, mut depth) = self.find_entry(&path.0)?;
        let mut value = self.value_at(position);
        while depth < path.0.len() {
            let (child, spanned) = match value {
                Value::Table(table) => {
                    let (position, spanned) = table.find_entry(&path.0[depth..])?;
                    (table.value_at(position), spanned)
                }
                Value::List(items) => (items.get(list_index(&path.0[depth])?)?, 1),
                _ => return None,
            };
            (value, depth) = (child, depth + spanned);
        }
        Some(value)
    }

    /// Sets the value at `path`, and creates any missing parent tables. A parent that is null counts as missing.
    pub fn set(&mut self, path: &KeyPath, value: Value) -> Result<(), PathError> {
        *self.slot(&path.0, 0)? = value;
        Ok(())
    }

    /// Returns the value at `path[depth..]`, which is created as a null if it is missing.
    fn slot(&mut self, path: &[String], depth: usize) -> Result<&mut Value, PathError> {
        let (position, spanned) = self.find_entry(&path[depth..]).unwrap_or_else(|| {
            self.insert(&path[depth], Value::Null);
            (self.len() - 1, 1)
        });
        slot_beneath(self.value_at_mut(position), path, depth + spanned)
    }

    /// Removes a key or a list item, and returns whether it was there.
    pub fn unset(&mut self, path: &KeyPath) -> bool {
        self.at(path).is_some() && self.remove_beneath(&path.0).is_some()
    }

    fn remove_beneath(&mut self, path: &[String]) -> Option<()> {
        let (position, spanned) = self.find_entry(path)?;
        if spanned == path.len() {
            self.remove_at(position);
            return Some(());
        }
        remove_beneath(self.value_at_mut(position), &path[spanned..])
    }
}

fn slot_beneath<'a>(value: &'a mut Value, path: &[String], depth: usize) -> Result<&'a mut Value, PathError> {
    if depth == path.len() {
        return Ok(value);
    }
    if matches!(value, Value::Null) {
        *value = Table::default().into();
    }
    let parent = || KeyPath::from(&path[..depth]);
    match value {
        Value::Table(table) => Arc::make_mut(table).slot(path, depth),
        Value::List(items) => match list_index(&path[depth]).filter(|&at| at < items.len()) {
            Some(at) => slot_beneath(&mut Arc::make_mut(items)[at], path, depth + 1),
            None => Err(PathError::NoSuchItem { parent: parent(), length: items.len() }),
        },
        scalar => Err(PathError::BeneathScalar { parent: parent(), kind: scalar.kind() }),
    }
}

fn remove_beneath(value: &mut Value, path: &[String]) -> Option<()> {
    match (value, path) {
        (Value::Table(table), _) => Arc::make_mut(table).remove_beneath(path),
        (Value::List(items), [last]) => {
            Arc::make_mut(items).remove(list_index(last)?);
            Some(())
        }
        (Value::List(items), [first, rest @ ..]) => remove_beneath(&mut Arc::make_mut(items)[list_index(first)?], rest),
        _ => None,
    }
}

/// Reads a segment as a list index. Rust would also parse `+1`, which is not one.
fn list_index(segment: &str) -> Option<usize> {
    if segment.starts_with('+') { None } else { segment.parse().ok() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::value::text::json;

    fn layers() -> Table {
        let layer = |width| Value::from(Table::from_iter([("w", Value::Int(width))]));
        Table::from_iter([("l", Value::from_iter([layer(1), layer(2)])), ("a.b", Value::Int(0))])
    }

    #[test]
    fn a_copy_is_changed_alone() {
        let original = layers();
        let mut copy = original.clone();
        copy.set(&KeyPath::parse("l.1.w"), Value::Int(9)).unwrap();
        copy.set(&KeyPath::parse("new.key"), Value::Null).unwrap();
        assert!(copy.unset(&KeyPath::parse("l.0")));
        assert!(!copy.unset(&KeyPath::parse("l.5")));
        assert_eq!(json(&copy.into()), r#"{"l":[{"w":9}],"a.b":0,"new":{"key":null}}"#);
        assert_eq!(original, layers());
    }

    #[test]
    fn a_path_finds_a_key_that_holds_a_dot() {
        let mut table = layers();
        table.set(&KeyPath::parse("a.b"), Value::Int(5)).unwrap();
        assert_eq!(table.get("a.b"), Some(&Value::Int(5)));
        assert_eq!(table.get("a"), None);
    }

    #[test]
    fn lists_do_not_grow_and_scalars_have_no_keys() {
        let set = |path| layers().set(&KeyPath::parse(path), Value::Null).unwrap_err();
        assert_eq!(set("l.2"), PathError::NoSuchItem { parent: KeyPath::parse("l"), length: 2 });
        let parent = KeyPath::parse("l.0.w");
        assert_eq!(set("l.0.w.x"), PathError::BeneathScalar { parent, kind: "an integer" });
    }
}
