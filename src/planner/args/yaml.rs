//! The `yaml` style writes the config to a YAML 1.1 file. All text is quoted, since a bare `on` is a boolean.

use super::literal::{Refusal, Syntax, escaped, escaped_key, verbatim};
use super::nest::{Event, nest};
use super::omegaconf;
use super::options::Options;
use super::select::Selection;
use crate::model::error::Diagnostic;
use crate::model::value::text;
use crate::planner::spec::args::YamlReader;

const PYYAML: Syntax =
    Syntax { spelling: text::YAML, string: escaped, raw: write_raw, key: write_key, typed_key: write_typed_key };
const OMEGACONF: Syntax = Syntax { string: |out, text| escaped(out, &omegaconf::escape_references(text)?), ..PYYAML };

fn write_raw(out: &mut String, text: &str) -> Result<(), Refusal> {
    // A reference still works in quotes, whereas its bare braces would end a list.
    if text.contains("${") || text == "???" {
        return escaped(out, text);
    }
    if text.contains(char::is_control) {
        return Err(("without quotes a string must be one line of text", "take the key out of `raw`"));
    }
    verbatim(out, text)
}

fn write_key(out: &mut String, name: &str) -> Result<(), Refusal> {
    let start = out.len();
    escaped_key(out, name)?;
    if out.len() - start > 1024 {
        return Err(("a YAML key may have 1,024 bytes", "shorten it, or use args = \"json\""));
    }
    out.push(' ');
    Ok(())
}

/// Writes the key as its author did, so that the program's reader takes it as it would in the base file.
fn write_typed_key(out: &mut String, name: &str) -> Result<(), Refusal> {
    out.extend([name, ": "]);
    Ok(())
}

pub fn file(options: &Options<'_>, selection: &Selection<'_>) -> Result<String, Diagnostic> {
    let syntax = match options.spec.args.reader.as_deref() {
        Some(YamlReader::OmegaConf) => &OMEGACONF,
        Some(YamlReader::PyYaml) | None => &PYYAML,
    };
    let (mut out, mut key_refusal) = (String::with_capacity(1000), None);
    nest(options, selection, |event| {
        match event {
            Event::Key { name, is_typed, depth, .. } => {
                out.extend(std::iter::repeat_n("  ", depth));
                // The error waits for the next value, whose entry knows the config key to point at.
                let write = if is_typed { syntax.typed_key } else { syntax.key };
                if let Err(refusal) = write(&mut out, name) {
                    key_refusal.get_or_insert(refusal);
                }
            }
            Event::Value(entry) => {
                if let Some((reason, hint)) = key_refusal {
                    return Err(options.refuse(entry.key, reason, hint));
                }
                syntax.write(&mut out, options, entry.key, entry.value)?;
                out.push('\n');
            }
            Event::Open => {
                // A nested table starts on the next line, so the space after the colon is removed.
                out.pop();
                out.push('\n');
            }
            Event::Close => {}
        }
        Ok(())
    })?;
    Ok(if out.is_empty() { "{}\n".to_owned() } else { out })
}
