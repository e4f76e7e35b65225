//! Writes a value of any depth as one piece of text, in the syntax of JSON, YAML, Python or Hydra.

use std::fmt::Write;

use super::options::{Options, USE_A_FILE};
use crate::model::error::Diagnostic;
use crate::model::value::Value;
use crate::model::value::text::{self, Spelling};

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
}

pub const PYTHON: Syntax = Syntax {
    spelling: Spelling { null: "None", yes: "True", no: "False", infinity: "1e999", minus_infinity: "-1e999", nan: "" },
    string: escaped,
    raw: verbatim,
    key: escaped_key,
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
                let write = if options.is_raw(key) { self.raw } else { self.string };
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
                        (self.key)(out, name).map_err(|(reason, hint)| options.refuse(key, reason, hint))?;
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
