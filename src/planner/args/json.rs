//! The `json` style writes the config to a file, as Python's `json` reads it.

use serde::de::IgnoredAny;

use super::literal::{Refusal, Syntax, escaped, escaped_key, verbatim};
use super::nest::{Event, nest};
use super::options::Options;
use super::select::Selection;
use crate::model::error::Diagnostic;
use crate::model::value::text;

pub const SYNTAX: Syntax =
    Syntax { spelling: text::PYTHON_JSON, string: escaped, raw: write_raw, key: escaped_key, typed_key: escaped_key };

fn write_raw(out: &mut String, text: &str) -> Result<(), Refusal> {
    match serde_json::from_str::<IgnoredAny>(text) {
        Ok(_) => verbatim(out, text),
        // JSON gives `${…}` no meaning, so the reference survives the quotes that JSON needs.
        Err(_) if text.contains("${") => escaped(out, text),
        Err(_) => Err(("without quotes this string is not JSON", "take the key out of `raw`")),
    }
}

pub fn file(options: &Options<'_>, selection: &Selection<'_>) -> Result<String, Diagnostic> {
    let mut out = String::with_capacity(1000);
    out.push('{');
    nest(options, selection, |event| {
        match event {
            Event::Key { name, is_first, .. } => {
                out.push_str(if is_first { "" } else { "," });
                text::write_escaped(&mut out, name);
                out.push(':');
            }
            Event::Value(entry) => SYNTAX.write(&mut out, options, entry.key, entry.value)?,
            Event::Open => out.push('{'),
            Event::Close => out.push('}'),
        }
        Ok(())
    })?;
    out.push_str("}\n");
    Ok(out)
}
