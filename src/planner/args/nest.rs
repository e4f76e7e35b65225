//! Puts the selected entries back into tables, for the styles that write a file.

use itertools::Itertools;

use super::entry::{Entry, Segment};
use super::options::Options;
use super::select::Selection;
use crate::model::error::Diagnostic;

/// Each `Key` is followed by a `Value`, or by `Open`, the keys of a table, and `Close`.
pub enum Event<'a> {
    Key { name: &'a str, is_typed: bool, depth: usize, is_first: bool },
    Value(&'a Entry<'a>),
    Open,
    Close,
}

/// Calls `emit` with the events that describe the selection as nested tables.
pub fn nest(
    options: &Options<'_>,
    selection: &Selection<'_>,
    mut emit: impl FnMut(Event<'_>) -> Result<(), Diagnostic>,
) -> Result<(), Diagnostic> {
    emit_table(options, &mut selection.iter().collect::<Vec<_>>(), 0, &mut emit)
}

/// Emits the contents of one table. The names of all `entries` agree in their first `depth` segments.
fn emit_table(
    options: &Options<'_>,
    mut entries: &mut [Entry<'_>],
    depth: usize,
    emit: &mut impl FnMut(Event<'_>) -> Result<(), Diagnostic>,
) -> Result<(), Diagnostic> {
    let mut is_first = true;
    while let Some(&first) = entries.first() {
        let is_member = |entry: &Entry<'_>| entry.keys().nth(depth) == first.keys().nth(depth);
        // Renamed keys come first, and may belong in a table that comes later.
        if first.is_renamed() {
            entries.sort_by_key(|entry| !is_member(entry));
        }
        let length = entries.iter().take_while(|entry| is_member(entry)).count();
        let (members, rest) = entries.split_at_mut(length);
        let is_typed = matches!(first.name[depth], Segment::TypedKey(_));
        emit(Event::Key { name: first.keys().nth(depth).unwrap_or_default(), is_typed, depth, is_first })?;
        match members.iter().position(|entry| entry.name.len() == depth + 1) {
            Some(_) if length == 1 => emit(Event::Value(&first))?,
            Some(at) => {
                let other = members[usize::from(at == 0)];
                return Err(options.refuse_clash(members[at].key, other.key, &members[at].name.iter().join(".")));
            }
            None => {
                emit(Event::Open)?;
                emit_table(options, members, depth + 1, emit)?;
                emit(Event::Close)?;
            }
        }
        (entries, is_first) = (rest, false);
    }
    Ok(())
}
