//! Values as text that JSON, YAML 1.1 and Python read alike.

use std::fmt::Write;

use super::key::typed_key;
use super::tree::{Table, Value};

/// How a language spells null, the booleans, and the floats that are not finite.
pub struct Spelling {
    pub null: &'static str,
    pub yes: &'static str,
    pub no: &'static str,
    pub infinity: &'static str,
    pub minus_infinity: &'static str,
    pub nan: &'static str,
    /// Whether a key can be something else than text.
    pub has_typed_keys: bool,
}

/// The spelling that Python's `float()` and most command-line parsers read.
pub const PLAIN: Spelling = Spelling {
    null: "null",
    yes: "true",
    no: "false",
    infinity: "inf",
    minus_infinity: "-inf",
    nan: "nan",
    has_typed_keys: false,
};
pub const YAML: Spelling =
    Spelling { infinity: ".inf", minus_infinity: "-.inf", nan: ".nan", has_typed_keys: true, ..PLAIN };
/// JSON as Python's `json` reads it.
pub const PYTHON_JSON: Spelling = Spelling { infinity: "Infinity", minus_infinity: "-Infinity", nan: "NaN", ..PLAIN };
/// JSON that every parser reads: a float that is not finite becomes a string.
pub const STRICT_JSON: Spelling = Spelling { infinity: "\"inf\"", minus_infinity: "\"-inf\"", nan: "\"nan\"", ..PLAIN };

/// These sets are lookup tables, because every byte of every run is tested against one of them.
const NEEDS_NO_ESCAPE: [bool; 256] = letters_digits_and(b" !#$%&'()*+,-./:;<=>?@[]^_`{|}~");
const NEEDS_NO_QUOTES: [bool; 256] = letters_digits_and(b"-_=./:+,@%");

/// Returns the set of ASCII letters, digits and `others`, indexed by byte.
const fn letters_digits_and(others: &[u8]) -> [bool; 256] {
    let (mut set, mut at) = ([false; 256], 0);
    while at < set.len() {
        set[at] |= (at as u8).is_ascii_alphanumeric();
        if at < others.len() {
            set[others[at] as usize] = true;
        }
        at += 1;
    }
    set
}

/// Writes the shortest digits that read back exactly. There is always a point, and any exponent has a sign, because
/// PyYAML reads `1e-5` and `1.0e16` as strings.
pub fn write_float(out: &mut String, number: f64, spelling: &Spelling) {
    if number.is_nan() {
        return out.push_str(spelling.nan);
    }
    if number.is_infinite() {
        return out.push_str(if number > 0.0 { spelling.infinity } else { spelling.minus_infinity });
    }
    let start = out.len();
    _ = write!(out, "{number:?}");
    if let Some(at) = out.as_bytes()[start..].iter().position(|&byte| byte == b'e') {
        let exponent = start + at;
        if out.as_bytes()[exponent + 1] != b'-' {
            out.insert(exponent + 1, '+');
        }
        if !out[start..exponent].contains('.') {
            out.insert_str(exponent, ".0");
        }
    }
}

/// Writes `text` in double quotes, with `\uXXXX` for each character that YAML would fold or refuse. It never writes a
/// surrogate pair.
pub fn write_escaped(out: &mut String, mut text: &str) {
    out.push('"');
    loop {
        let plain = text.bytes().position(|byte| !NEEDS_NO_ESCAPE[usize::from(byte)]).unwrap_or(text.len());
        out.push_str(&text[..plain]);
        let mut rest = text[plain..].chars();
        match rest.next() {
            None => break,
            Some(c @ ('"' | '\\')) => out.extend(['\\', c]),
            Some('\n') => out.push_str("\\n"),
            Some(c) if c.is_control() || "\u{2028}\u{2029}\u{feff}\u{fffe}\u{ffff}".contains(c) => {
                _ = write!(out, "\\u{:04x}", u32::from(c));
            }
            Some(c) => out.push(c),
        }
        text = rest.as_str();
    }
    out.push('"');
}

/// Writes a value on one line, in JSON's syntax but with the given spelling.
pub fn write_literal(out: &mut String, value: &Value, spelling: &Spelling) {
    match value {
        Value::Null => out.push_str(spelling.null),
        Value::Bool(value) => out.push_str(if *value { spelling.yes } else { spelling.no }),
        Value::Int(number) => out.push_str(itoa::Buffer::new().format(*number)),
        Value::Float(number) => write_float(out, *number, spelling),
        Value::Str(text) => write_escaped(out, text),
        Value::List(items) => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { "," });
                write_literal(out, item, spelling);
            }
            out.push(']');
        }
        Value::Table(table) => write_table_literal(out, table, spelling),
    }
}

pub fn write_table_literal(out: &mut String, table: &Table, spelling: &Spelling) {
    out.push('{');
    for (index, (key, value)) in table.iter().enumerate() {
        out.push_str(if index == 0 { "" } else { "," });
        if spelling.has_typed_keys && is_typed(table, key) {
            // After a key without quotes, YAML needs a space.
            out.extend([key, ": "]);
        } else {
            write_escaped(out, key);
            out.push(':');
        }
        write_literal(out, value, spelling);
    }
    out.push('}');
}

/// Returns whether this key of `table` is a number, a boolean or null, and so is written without quotes.
pub fn is_typed(table: &Table, key: &str) -> bool {
    table.has_typed_keys && typed_key(key).is_some()
}

pub fn json(value: &Value) -> String {
    let mut out = String::new();
    write_literal(&mut out, value, &PYTHON_JSON);
    out
}

/// Writes a value as part of an argument. A string is written as it is, and a list or table as JSON.
pub fn write_plain(out: &mut String, value: &Value) {
    match value {
        Value::Str(text) => out.push_str(text),
        Value::List(_) | Value::Table(_) => write_literal(out, value, &PYTHON_JSON),
        scalar => write_literal(out, scalar, &PLAIN),
    }
}

pub fn plain(value: &Value) -> String {
    let mut out = String::new();
    write_plain(&mut out, value);
    out
}

/// Formats a value for a table's cell, with `-` for no value. A string is quoted if it could be misread.
pub fn cell(value: Option<&Value>) -> String {
    let is_ambiguous = |text: &str| {
        text.parse::<f64>().is_ok()
            || text.contains(char::is_whitespace)
            || ["", "-", "true", "false", "null"].contains(&text)
    };
    match value {
        None => "-".to_owned(),
        Some(value) if value.as_str().is_some_and(is_ambiguous) => json(value),
        Some(value) => plain(value),
    }
}

/// Writes one word for a POSIX shell, in quotes only if it needs them.
pub fn write_shell_word(out: &mut String, word: &str) {
    if !word.is_empty() && word.bytes().all(|byte| NEEDS_NO_QUOTES[usize::from(byte)]) {
        return out.push_str(word);
    }
    out.push('\'');
    out.push_str(&word.replace('\'', r"'\''"));
    out.push('\'');
}

pub fn shell_words<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let mut out = String::new();
    for word in words {
        out.push_str(if out.is_empty() { "" } else { " " });
        write_shell_word(&mut out, word);
    }
    out
}

/// Reduces `text` to lower-case letters, digits and single dashes, which names, labels and image tags all allow.
pub fn slug(text: &str) -> String {
    let parts = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join("-").to_ascii_lowercase()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn floats_keep_a_point_and_a_signed_exponent() {
        let cases =
            [(1.0, "1.0"), (-0.0, "-0.0"), (1e-3, "0.001"), (1e-5, "1.0e-5"), (1e16, "1.0e+16"), (-2.5e-7, "-2.5e-7")];
        for (number, text) in cases {
            assert_eq!(plain(&Value::Float(number)), text);
        }
    }

    proptest! {
        #[test]
        fn floats_read_back_exactly(number in proptest::num::f64::ANY) {
            let value = Value::Float(number);
            prop_assert_eq!(Value::Float(plain(&value).parse().unwrap()), value);
        }

        #[test]
        fn strings_read_back_as_json(text in "(?s).*") {
            prop_assert_eq!(serde_json::from_str::<String>(&json(&text.as_str().into())).unwrap(), text);
        }

        #[test]
        fn words_read_back_in_a_shell(words in proptest::collection::vec("[^\0]*", 0..5)) {
            prop_assert_eq!(shlex::split(&shell_words(words.iter().map(String::as_str))).unwrap(), words);
        }
    }
}
