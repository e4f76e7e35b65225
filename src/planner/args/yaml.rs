//! `yaml`: the config as a file of YAML 1.1. Every string and key is quoted, since bare `on` is a boolean.

use super::literal::{Refusal, Syntax, escaped, escaped_key, verbatim};
use super::nest::{Event, nest};
use super::omegaconf;
use super::options::Options;
use super::select::Selection;
use crate::model::error::Diagnostic;
use crate::model::value::text;
use crate::planner::spec::args::YamlReader;

const PYYAML: Syntax = Syntax { spelling: text::YAML, string: escaped, raw, key };
const OMEGACONF: Syntax = Syntax { string: |out, text| escaped(out, &omegaconf::shield(text)?), ..PYYAML };

fn raw(out: &mut String, text: &str) -> Result<(), Refusal> {
    match text {
        // Quotes leave a reference alive, and bare braces would end a list.
        _ if text.contains("${") || text == "???" => escaped(out, text),
        _ if text.contains(char::is_control) => {
            Err(("without quotes a string must be one line of text", "take the key out of `raw`"))
        }
        _ => verbatim(out, text),
    }
}

fn key(out: &mut String, name: &str) -> Result<(), Refusal> {
    let start = out.len();
    escaped_key(out, name)?;
    if out.len() - start > 1024 {
        return Err(("a YAML key may have 1,024 bytes", "shorten it, or use args = \"json\""));
    }
    out.push(' ');
    Ok(())
}

pub fn file(options: &Options<'_>, selection: &Selection<'_>) -> Result<String, Diagnostic> {
    let syntax = match options.spec.args.reader.as_deref() {
        Some(YamlReader::OmegaConf) => &OMEGACONF,
        Some(YamlReader::PyYaml) | None => &PYYAML,
    };
    let (mut out, mut refused) = (String::with_capacity(1000), None);
    nest(options, selection, |event| {
        match event {
            Event::Key { name, depth, .. } => {
                out.extend(std::iter::repeat_n("  ", depth));
                refused = refused.or(key(&mut out, name).err());
            }
            Event::Value(entry) => {
                if let Some((why, remedy)) = refused {
                    return Err(options.refuse(entry.key, why, remedy));
                }
                syntax.write(&mut out, options, entry.key, entry.value)?;
                out.push('\n');
            }
            Event::Open => {
                out.pop();
                out.push('\n');
            }
            Event::Close => {}
        }
        Ok(())
    })?;
    Ok(if out.is_empty() { "{}\n".to_owned() } else { out })
}
