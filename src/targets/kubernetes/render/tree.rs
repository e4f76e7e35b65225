//! Building a manifest, and reading and changing it by dotted paths.

use crate::model::value::{KeyPath, Table, Value};

pub fn get(object: &Table, path: &str) -> Option<Value> {
    object.at(&KeyPath::parse(path)).cloned()
}

pub fn table_at(object: &Table, path: &str) -> Table {
    get(object, path).as_ref().and_then(Value::as_table).cloned().unwrap_or_default()
}

pub fn list_at(object: &Table, path: &str) -> Vec<Value> {
    match get(object, path) {
        Some(Value::List(items)) => items.to_vec(),
        _ => Vec::new(),
    }
}

/// Sets the value at `path`. If a template has put something other than a table on the way, nothing is set, and the
/// server's check reports it.
pub fn set(object: &mut Table, path: &str, value: Value) {
    _ = object.set(&KeyPath::parse(path), value);
}

/// Sets a key that may have dots in it, in the table at `path`.
pub fn set_key(object: &mut Table, path: &str, key: &str, value: Value) {
    _ = object.set(&KeyPath::parse(path).child(key), value);
}

pub fn take(object: &mut Table, path: &str) -> Option<Value> {
    get(object, path).inspect(|_| _ = object.unset(&KeyPath::parse(path)))
}

pub fn append(object: &mut Table, path: &str, items: impl IntoIterator<Item = Value>) {
    set(object, path, list_at(object, path).into_iter().chain(items).collect());
}

pub fn int(number: u32) -> Value {
    Value::Int(number.into())
}

pub fn list<const N: usize>(items: [Value; N]) -> Value {
    items.into_iter().collect()
}

pub fn optional(value: Option<impl ToString>) -> Value {
    value.map_or(Value::Null, |value| value.to_string().into())
}

/// Leaves out the entries that are null.
pub fn present<'a>(entries: impl IntoIterator<Item = (&'a str, Value)>) -> Table {
    entries.into_iter().filter(|(_, value)| *value != Value::Null).collect()
}

/// Returns true, or else null so that `present` leaves it out.
pub fn flag(is_set: bool) -> Value {
    if is_set { Value::Bool(true) } else { Value::Null }
}
