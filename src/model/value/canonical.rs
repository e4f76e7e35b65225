//! The bytes that run ids are hashed over. They are a stored format and must never change.
//!
//! Each value is a type letter and its content; strings carry their length, and lists and tables
//! a closing bracket, so that no two values share their bytes. No library prints any part of it.

use std::fmt::Write;

use super::glob::KeyGlobs;
use super::tree::{Table, Value};

pub fn write_canonical(out: &mut Vec<u8>, value: &Value) {
    write_value(out, value, &KeyGlobs::default(), &mut String::new());
}

/// Writes a config without its `ignored` keys. A table that holds only ignored keys is left out too.
pub fn write_canonical_table(out: &mut Vec<u8>, table: &Table, ignored: &KeyGlobs) {
    write_table(out, table, ignored, &mut String::new());
}

/// Writes `value`, whose dotted key is `path`. Returns false if it is a table whose keys are all ignored.
fn write_value(out: &mut Vec<u8>, value: &Value, ignored: &KeyGlobs, path: &mut String) -> bool {
    match value {
        Value::Null => out.push(b'n'),
        Value::Bool(value) => out.push(if *value { b't' } else { b'f' }),
        Value::Int(number) => write_number(out, b'i', number.to_be_bytes()),
        Value::Float(number) if number.is_nan() => write_number(out, b'd', 0x7ff8_0000_0000_0000_u64.to_be_bytes()),
        Value::Float(number) => write_number(out, b'd', number.to_be_bytes()),
        Value::Str(text) => write_string(out, text),
        Value::List(items) => {
            out.push(b'[');
            for (index, item) in items.iter().enumerate() {
                with_child_path(path, index, ignored, |path| {
                    if ignored.matches(path) {
                        // A placeholder is written, so that the later items keep their indices.
                        out.push(b'_');
                    } else {
                        write_value(out, item, ignored, path);
                    }
                });
            }
            out.push(b']');
        }
        Value::Table(table) => return write_table(out, table, ignored, path),
    }
    true
}

/// Returns false if the table has keys and all of them are ignored.
fn write_table(out: &mut Vec<u8>, table: &Table, ignored: &KeyGlobs, path: &mut String) -> bool {
    out.push(b'{');
    let opened = out.len();
    for (key, value) in table.sorted() {
        with_child_path(path, key, ignored, |path| {
            let start = out.len();
            write_string(out, key);
            if ignored.matches(path) || !write_value(out, value, ignored, path) {
                out.truncate(start);
            }
        });
    }
    let is_kept = table.is_empty() || out.len() > opened;
    out.push(b'}');
    is_kept
}

/// Calls `visit` with `segment` appended to `path`. When no key is ignored, nothing reads the path, so it stays empty.
fn with_child_path(
    path: &mut String,
    segment: impl std::fmt::Display,
    ignored: &KeyGlobs,
    visit: impl FnOnce(&mut String),
) {
    let length = path.len();
    if !ignored.is_empty() {
        _ = write!(path, "{}{segment}", if length == 0 { "" } else { "." });
    }
    visit(path);
    path.truncate(length);
}

fn write_number(out: &mut Vec<u8>, letter: u8, bytes: [u8; 8]) {
    out.push(letter);
    out.extend_from_slice(&bytes);
}

fn write_string(out: &mut Vec<u8>, text: &str) {
    out.push(b's');
    out.extend_from_slice(&(text.len() as u32).to_be_bytes());
    out.extend_from_slice(text.as_bytes());
}

pub fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)])).collect()
}
