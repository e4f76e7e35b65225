//! The grammar of Hydra's overrides: names, strings, and the keys of tables.

use crate::model::value::text;
use crate::planner::args::literal::{Refusal, Syntax, verbatim};
use crate::planner::args::omegaconf::{escape_each, final_backslashes, shield};
use crate::planner::args::options::USE_A_FILE;

pub const SYNTAX: Syntax = Syntax { spelling: text::PLAIN, string, raw: verbatim, key };

/// Anything else could be read as a number, a sweep or a function, or not at all.
fn is_bare(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_./-".contains(&byte))
        && !["true", "false", "null", "inf", "nan"].iter().any(|word| text.eq_ignore_ascii_case(word))
}

fn string(out: &mut String, text: &str) -> Result<(), Refusal> {
    if is_bare(text) { verbatim(out, text) } else { quoted(out, text) }
}

pub fn quoted(out: &mut String, text: &str) -> Result<(), Refusal> {
    let text = shield(text)?;
    out.push('"');
    escape_each(out, &text, "\"");
    out.extend([final_backslashes(&text), "\""]);
    Ok(())
}

fn key(out: &mut String, name: &str) -> Result<(), Refusal> {
    if !is_bare(name) {
        return Err(("Hydra has no quotes for a table's keys, and would misread this one", USE_A_FILE));
    }
    out.extend([name, ":"]);
    Ok(())
}

/// Whether these are the parts of a key, or of a group such as `server/db@backup`.
pub fn is_name<'a>(parts: impl Iterator<Item = &'a str>) -> bool {
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphabetic() || "_$".contains(c))
            && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_$-".contains(&byte))
    };
    let is_index = |part: &str| part.parse::<u64>().is_ok_and(|index| index.to_string() == part);
    parts.enumerate().all(|(depth, part)| match depth {
        0 => part.splitn(2, '@').flat_map(|half| half.split('/')).all(is_word),
        _ => is_word(part) || is_index(part),
    })
}

/// The key of a word that has the form of an override.
pub fn overridden_key(word: &str) -> Option<&str> {
    let key = word.split_once('=').map(|(key, _)| key).or(word.starts_with('~').then_some(word))?;
    let key = key.trim_start_matches(['+', '~']);
    is_name(key.split('.')).then_some(key)
}
