//! The grammar of Hydra's overrides: names, strings, and the keys of tables.

use crate::model::value::text;
use crate::planner::args::literal::{Refusal, Syntax, key_as_value, verbatim};
use crate::planner::args::omegaconf::{escape_each, escape_references, trailing_backslashes};
use crate::planner::args::options::USE_A_FILE;

pub const SYNTAX: Syntax = Syntax {
    spelling: text::PLAIN,
    string: write_string,
    raw: verbatim,
    key: write_key,
    typed_key: |out, name| key_as_value(out, name, &text::PLAIN),
};

/// Returns whether `text` needs no quotes. Hydra could read other text as a number, a sweep or a function, or reject
/// it.
fn is_bare(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_./-".contains(&byte))
        && !["true", "false", "null", "inf", "nan"].iter().any(|word| text.eq_ignore_ascii_case(word))
}

fn write_string(out: &mut String, text: &str) -> Result<(), Refusal> {
    if is_bare(text) { verbatim(out, text) } else { quoted(out, text) }
}

pub fn quoted(out: &mut String, text: &str) -> Result<(), Refusal> {
    let text = escape_references(text)?;
    out.push('"');
    escape_each(out, &text, "\"");
    out.extend([trailing_backslashes(&text), "\""]);
    Ok(())
}

fn write_key(out: &mut String, name: &str) -> Result<(), Refusal> {
    if !is_bare(name) {
        return Err(("Hydra has no quotes for a table's keys, and would misread this one", USE_A_FILE));
    }
    out.extend([name, ":"]);
    Ok(())
}

/// Returns whether `parts` form the name of a key, or of a config group such as `server/db@backup`.
pub fn is_name<'a>(parts: impl Iterator<Item = &'a str>) -> bool {
    let is_identifier = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphabetic() || "_$".contains(c))
            && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_$-".contains(&byte))
    };
    let is_index = |part: &str| part.parse::<u64>().is_ok_and(|index| index.to_string() == part);
    parts.enumerate().all(|(depth, part)| match depth {
        0 => part.splitn(2, '@').flat_map(|half| half.split('/')).all(is_identifier),
        _ => is_identifier(part) || is_index(part),
    })
}

/// Returns the key that `word` sets or deletes, if it has the form of an override.
pub fn overridden_key(word: &str) -> Option<&str> {
    let key = match word.split_once('=') {
        Some((key, _)) => key,
        None if word.starts_with('~') => word,
        None => return None,
    };
    let key = key.trim_start_matches(['+', '~']);
    is_name(key.split('.')).then_some(key)
}
