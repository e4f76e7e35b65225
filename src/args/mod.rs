//! A resolved config in; the words that carry it to the program out, or the file that does.

mod words;

pub use words::Words;

use crate::error::{Diagnostic, Diagnostics};
use crate::spec::{Spec, Variant};
use crate::value::{Table, Value, text};

/// Writes the arguments of one variant's runs.
pub struct Writer<'a> {
    spec: &'a Spec,
}

impl<'a> Writer<'a> {
    pub fn new(spec: &'a Spec, _variant: &'a Variant, _diagnostics: &mut Diagnostics) -> Self {
        Self { spec }
    }

    /// The name, within the run's folder, of the file that holds the config, if the style has one.
    pub fn file_name(&self) -> Option<&'static str> {
        None
    }

    /// Appends the words that follow `command`, and gives the text of the style's file, if it has one.
    pub fn write(&self, config: &Table, _run_dir: &str, words: &mut Words) -> Result<Option<String>, Diagnostic> {
        fn flags(prefix: &str, table: &Table, words: &mut Words) {
            for (key, value) in table.iter() {
                match value {
                    Value::Table(table) => flags(&format!("{prefix}{key}."), table, words),
                    _ => words.push(&format!("{prefix}{key}={}", text::plain(value))),
                }
            }
        }
        flags("--", config, words);
        Ok(None)
    }
}
