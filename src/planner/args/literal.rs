//! Writes a value of any depth as one piece of text, in the syntax of JSON, YAML, Python or Hydra.

use std::fmt::Write;

use super::options::{Options, USE_A_FILE};
use crate::model::error::Diagnostic;
use crate::model::value::text::{self, Spelling};
use crate::model::value::{Value, typed_key};

/// The reason why a string or key cannot be written, and a hint on what to do instead.
pub type Refusal = (&'static str, &'static str);
type WriteText = fn(&mut String, &str) -> Result<(), Refusal>;

pub struct Syntax {
    /// An empty `nan` means that the syntax cannot express NaN.
    pub spelling: Spelling,
    /// Writes an ordinary string.
    pub string: WriteText,
    /// Writes a string whose key is listed in `args.raw`.
    pub raw: WriteText,
    /// Writes a table's key, with the colon after it.
    pub key: WriteText,
    /// Does the same for a key that is a number, a boolean or null.
    pub typed_key: WriteText,
}

const PYTHON_SPELLING: Spelling = Spelling {
    null: "None",
    yes: "True",
    no: "False",
    infinity: "1e999",
    minus_infinity: "-1e999",
    nan: "",
    has_typed_keys: true,
};

pub const PYTHON: Syntax = Syntax {
    spelling: PYTHON_SPELLING,
    string: escaped,
    raw: verbatim,
    key: escaped_key,
    typed_key: |out, name| key_as_value(out, name, &PYTHON_SPELLING),
};

pub fn escaped(out: &mut String, text: &str) -> Result<(), Refusal> {
    text::write_escaped(out, text);
    Ok(())
}

pub fn escaped_key(out: &mut String, key: &str) -> Result<(), Refusal> {
    text::write_escaped(out, key);
    out.push(':');
    Ok(())
}

/// Writes a key that is not text as the value that it stands for.
pub fn key_as_value(out: &mut String, key: &str, spelling: &Spelling) -> Result<(), Refusal> {
    text::write_literal(out, &typed_key(key).unwrap_or_else(|| key.into()), spelling);
    out.push(':');
    Ok(())
}

pub fn verbatim(out: &mut String, text: &str) -> Result<(), Refusal> {
    out.push_str(text);
    Ok(())
}

impl Syntax {
    /// Writes the value at `key`, leaving out the keys in it that are omitted or passed under another name.
    pub fn write(&self, out: &mut String, options: &Options<'_>, key: &str, value: &Value) -> Result<(), Diagnostic> {
        match value {
            Value::List(_) | Value::Table(_) => {
                let mut path = String::with_capacity(key.len() + 32);
                path.push_str(key);
                self.write_nested(out, options, &mut path, value)
            }
            Value::Str(text) => {
                let write =
                    if options.is_raw(key) || options.is_left_missing(key, text) { self.raw } else { self.string };
                write(out, text).map_err(|(reason, hint)| options.refuse(key, reason, hint))
            }
            Value::Float(number) if number.is_nan() && self.spelling.nan.is_empty() => {
                Err(options.refuse(key, "Python has no literal for NaN", USE_A_FILE))
            }
            scalar => {
                text::write_literal(out, scalar, &self.spelling);
                Ok(())
            }
        }
    }

    fn write_nested(
        &self,
        out: &mut String,
        options: &Options<'_>,
        key: &mut String,
        value: &Value,
    ) -> Result<(), Diagnostic> {
        let length = key.len();
        match value {
            Value::List(items) => {
                out.push('[');
                for (index, item) in items.iter().enumerate() {
                    out.push_str(if index == 0 { "" } else { "," });
                    _ = write!(key, ".{index}");
                    self.write_nested(out, options, key, item)?;
                    key.truncate(length);
                }
                out.push(']');
            }
            Value::Table(table) => {
                out.push('{');
                let opened = out.len();
                for (name, child) in table.iter() {
                    key.extend([".", name]);
                    if !options.omits(key) && !options.renames(key) {
                        out.push_str(if out.len() == opened { "" } else { "," });
                        let write_key = if text::is_typed(table, name) { self.typed_key } else { self.key };
                        write_key(out, name).map_err(|(reason, hint)| options.refuse(key, reason, hint))?;
                        self.write_nested(out, options, key, child)?;
                    }
                    key.truncate(length);
                }
                out.push('}');
            }
            scalar => self.write(out, options, key, scalar)?,
        }
        Ok(())
    }
}
