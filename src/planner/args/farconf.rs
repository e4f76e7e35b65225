//! `farconf`: `--set-json=optim.lr=0.001`. A value replaces its subtree, and paths do not index lists.

use super::entry::Place;
use super::json;
use super::options::{Options, USE_A_FILE};
use super::select::{Rules, Selection};
use super::words::Words;
use crate::model::error::Diagnostic;
use crate::model::value::{Table, Value};

pub const RULES: Rules = Rules { sends_whole, ..Rules::LEAVES };

/// A path ends at the first `=` and splits at every dot.
fn breaks_a_path(key: &str) -> bool {
    key.is_empty() || key.bytes().any(|byte| byte == b'.' || byte == b'=')
}

fn sends_whole(table: &Table, place: &Place<'_>) -> bool {
    let is_passed = |key: &str| {
        place.is_wanted || place.marks.and_then(|marks| marks.at(key)).is_some_and(|marks| marks.is_touched)
    };
    // Only a new parent removes a key. Without `only_overrides` it is enough not to pass it.
    let lacks_a_key = |base: &Table| base.keys().any(|key| table.get(key).is_none());
    place.is_replaced()
        || (!place.is_wanted && place.loses_keys() && place.base.and_then(Value::as_table).is_some_and(lacks_a_key))
        || table.keys().any(|key| (key == "_type_" || breaks_a_path(key)) && is_passed(key))
}

pub fn write(options: &Options<'_>, selection: &Selection<'_>, words: &mut Words) -> Result<(), Diagnostic> {
    for entry in selection.iter() {
        if !entry.is_plain() && entry.keys().any(breaks_a_path) {
            let why = "a top-level name cannot be empty, or hold `.` or `=`";
            return Err(options.refuse(entry.key, why, "give it another name with `rename`").hint(USE_A_FILE));
        }
        options.push_word(words, entry.key, |out| {
            out.push_str("--set-json=");
            entry.write_name(out);
            out.push('=');
            json::SYNTAX.write(out, options, entry.key, entry.value)
        })?;
    }
    // A later value would replace an earlier one that lies beneath it, or the other way round.
    for renamed in selection.iter().take_while(|entry| entry.is_renamed()) {
        let mut others = selection.iter().filter(|other| !std::ptr::eq(other.place, renamed.place));
        if let Some(other) = others.find(|other| other.name.iter().zip(renamed.name).all(|(one, two)| one == two)) {
            let mut name = String::new();
            renamed.write_name(&mut name);
            return Err(options.refuse_clash(renamed.key, other.key, &name));
        }
    }
    Ok(())
}
