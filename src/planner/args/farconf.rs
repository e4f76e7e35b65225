//! The `farconf` style writes `--set-json=optim.lr=0.001`. A value replaces its whole subtree, and a path cannot index
//! a list.

use super::entry::KeyState;
use super::json;
use super::options::{Options, USE_A_FILE};
use super::select::{Rules, Selection};
use super::words::Words;
use crate::model::error::Diagnostic;
use crate::model::value::{Table, Value};

pub const RULES: Rules = Rules { passes_whole, ..Rules::LEAVES };

/// Returns whether `key` cannot be part of a path, which ends at the first `=` and splits at every dot.
fn breaks_a_path(key: &str) -> bool {
    key.is_empty() || key.bytes().any(|byte| byte == b'.' || byte == b'=')
}

fn passes_whole(table: &Table, state: &KeyState<'_>) -> bool {
    let is_passed = |key: &str| {
        state.passes_all || state.marks.and_then(|marks| marks.at(key)).is_some_and(|marks| marks.has_changes)
    };
    // The only way to remove a key is to replace its parent. Without `only_overrides`, not passing the key is enough.
    let lacks_a_key = |base: &Table| base.keys().any(|key| table.get(key).is_none());
    state.is_replaced()
        || (!state.passes_all && state.loses_keys() && state.base.and_then(Value::as_table).is_some_and(lacks_a_key))
        || table.keys().any(|key| (key == "_type_" || breaks_a_path(key)) && is_passed(key))
}

pub fn write(options: &Options<'_>, selection: &Selection<'_>, words: &mut Words) -> Result<(), Diagnostic> {
    for entry in selection.iter() {
        if !entry.is_plain() && entry.keys().any(breaks_a_path) {
            let reason = "a top-level name cannot be empty, or hold `.` or `=`";
            return Err(options.refuse(entry.key, reason, "give it another name with `rename`").hint(USE_A_FILE));
        }
        options.push_word(words, entry.key, |out| {
            out.push_str("--set-json=");
            entry.write_name(out);
            out.push('=');
            json::SYNTAX.write(out, options, entry.key, entry.value)
        })?;
    }
    // No name may equal a renamed one or lie above or beneath it, since the later value would replace the earlier.
    for renamed in selection.iter().take_while(|entry| entry.is_renamed()) {
        let mut others = selection.iter().filter(|other| !std::ptr::eq(other.state, renamed.state));
        if let Some(other) = others.find(|other| other.name.iter().zip(renamed.name).all(|(one, two)| one == two)) {
            let mut name = String::new();
            renamed.write_name(&mut name);
            return Err(options.refuse_clash(renamed.key, other.key, &name));
        }
    }
    Ok(())
}
