//! Selects the values of a config to pass, with their names and order, by `only_overrides`, `omit` and `rename`.

use std::ops::Range;

use itertools::Itertools;

use super::entry::{Entry, KeyState, Segment};
use super::marks::Marks;
use super::options::Options;
use super::words::Words;
use crate::model::error::{Diagnostic, count};
use crate::model::value::{KeyPath, Table, Value, text};

/// Says how far a style takes a config apart.
#[derive(Clone, Copy)]
pub struct Rules {
    /// Returns whether a table is passed as one value, and not key by key.
    pub passes_whole: fn(&Table, &KeyState<'_>) -> bool,
    pub lists: Lists,
    /// Whether the style has an argument that deletes a key.
    pub can_delete: bool,
}

impl Rules {
    /// Passes every table key by key, and every list as one value.
    pub const LEAVES: Self = Self { passes_whole: |_, _| false, lists: Lists::Whole, can_delete: false };
}

/// Says when a list is passed item by item.
#[derive(Clone, Copy, PartialEq)]
pub enum Lists {
    /// A list is always passed as one value.
    Whole,
    /// Under `only_overrides`, a changed item is passed by its index.
    ChangedItems,
    /// Like `ChangedItems`, but only if the changes are to the keys of tables in the list.
    ChangedKeys,
    /// Every item is passed by its index.
    EveryItem,
}

/// The entries of one config. They share buffers, so that a key costs no allocation.
pub struct Selection<'a> {
    keys: String,
    names: Vec<Segment<'a>>,
    entries: Vec<StoredEntry<'a>>,
}

/// An [`Entry`] whose key and name are ranges of the selection's buffers.
struct StoredEntry<'a> {
    key: Range<usize>,
    name: Range<usize>,
    value: &'a Value,
    state: KeyState<'a>,
}

impl<'a> Selection<'a> {
    pub fn of(config: &'a Table, options: &'a Options<'a>, rules: Rules) -> Result<Self, Diagnostic> {
        let selection =
            Self { keys: String::with_capacity(1000), names: Vec::with_capacity(80), entries: Vec::with_capacity(40) };
        let mut walk = Walk { options, rules, key: String::with_capacity(100), path: Vec::with_capacity(8), selection };
        let root = KeyState {
            marks: Some(&options.marks),
            base: Some(&options.base),
            in_replaced_subtree: false,
            passes_all: !options.only_overrides,
            is_parent_passed: false,
            is_plain: true,
            rename: None,
        };
        walk.visit_table(config, &root)?;
        if options.spec.args.rename.is_some() {
            // Renamed keys come first, in the order of `rename`.
            walk.selection.entries.sort_by_key(|entry| entry.state.rename.map_or(usize::MAX, |(order, _)| order));
        }
        Ok(walk.selection)
    }

    pub fn iter(&self) -> impl Iterator<Item = Entry<'_>> {
        self.entries.iter().map(|StoredEntry { key, name, value, state }| Entry {
            key: &self.keys[key.clone()],
            name: &self.names[name.clone()],
            value,
            state,
        })
    }

    pub fn is_plain(&self) -> bool {
        self.entries.iter().all(|entry| entry.state.is_plain)
    }

    /// Fails if two entries have the same name. `add_names` adds every name that the program accepts for an entry.
    pub fn refuse_clashes(
        &self,
        options: &Options<'_>,
        add_names: impl Fn(&Entry<'_>, &mut Words),
    ) -> Result<(), Diagnostic> {
        let (mut names, mut keys) = (Words::default(), Vec::with_capacity(self.entries.len()));
        for entry in self.iter() {
            add_names(&entry, &mut names);
            keys.resize(names.count(), entry.key);
        }
        let mut named: Vec<_> = names.iter().zip(keys).collect();
        named.sort_by(|(one, _), (other, _)| one.len().cmp(&other.len()).then_with(|| one.cmp(other)));
        match named.iter().tuple_windows().find(|(one, other)| one.0 == other.0) {
            Some(((name, first), (_, second))) => Err(options.refuse_clash(second, first, name)),
            None => Ok(()),
        }
    }
}

/// A depth-first walk through a config, which collects the entries to pass.
struct Walk<'a> {
    options: &'a Options<'a>,
    rules: Rules,
    /// The dotted config key that is being visited.
    key: String,
    /// The same key as segments, with each renamed segment replaced by its new name.
    path: Vec<Segment<'a>>,
    selection: Selection<'a>,
}

impl<'a> Walk<'a> {
    /// Returns whether the program starts from `base` at this key, and keeps whatever is not passed.
    fn keeps_base(&self, state: &KeyState<'_>) -> bool {
        let is_in_list = || self.path.iter().any(|segment| matches!(segment, Segment::Index(_)));
        !state.is_parent_passed && !self.rules.can_delete && (self.options.only_overrides || is_in_list())
    }

    fn visit_table(&mut self, table: &'a Table, state: &KeyState<'a>) -> Result<(), Diagnostic> {
        if (state.in_replaced_subtree || state.loses_keys()) && self.keeps_base(state) {
            self.refuse_lost_keys(table, state)?;
        }
        for (key, value) in table.iter() {
            let marks = state.marks.and_then(|marks| marks.at(key));
            let base = match state.base {
                Some(Value::Table(base)) if marks.is_some() || state.in_replaced_subtree => base.get(key),
                _ => None,
            };
            let segment = if text::is_typed(table, key) { Segment::TypedKey(key) } else { Segment::Key(key) };
            self.visit_child(segment, value, KeyState { marks, base, ..*state })?;
        }
        Ok(())
    }

    fn visit_items(&mut self, items: &'a [Value], state: &KeyState<'a>) -> Result<(), Diagnostic> {
        for (index, item) in items.iter().enumerate() {
            let marks = state.marks.and_then(|marks| marks.item(index));
            let base = as_list(state.base).and_then(|base| base.get(index));
            self.visit_child(Segment::Index(index), item, KeyState { marks, base, ..*state })?;
        }
        Ok(())
    }

    /// Visits the child at `segment`, unless it is omitted or nothing in it needs passing.
    fn visit_child(
        &mut self,
        segment: Segment<'a>,
        value: &'a Value,
        mut state: KeyState<'a>,
    ) -> Result<(), Diagnostic> {
        state.in_replaced_subtree |= state.is_replaced();
        state.passes_all |= state.in_replaced_subtree;
        if state.marks.is_none() && (state.is_parent_passed || !state.passes_all) {
            return Ok(());
        }
        let (length, depth) = (self.key.len(), self.path.len());
        if depth > 0 {
            self.key.push('.');
        }
        match segment {
            Segment::Key(key) | Segment::TypedKey(key) => self.key.push_str(key),
            Segment::Index(index) => self.key.push_str(itoa::Buffer::new().format(index)),
        }
        if let Some((order, name)) = state.marks.and_then(|marks| marks.rename) {
            self.path.extend(name.split('.').map(Segment::Key));
            state = KeyState { rename: Some((order, depth)), is_parent_passed: false, is_plain: false, ..state };
        } else {
            self.path.push(segment);
            state.is_plain &= matches!(segment, Segment::Key(key) if is_identifier(key));
        }
        if !self.options.omits(&self.key) {
            self.visit_value(value, &state)?;
        }
        self.key.truncate(length);
        self.path.truncate(depth);
        Ok(())
    }

    fn visit_value(&mut self, value: &'a Value, state: &KeyState<'a>) -> Result<(), Diagnostic> {
        let is_whole = match value {
            Value::Table(table) if table.is_empty() && state.passes_all => {
                // An empty table has no keys to visit, but it may have lost some that `base` has.
                if !(self.rules.passes_whole)(table, state) {
                    self.visit_table(table, state)?;
                }
                true
            }
            Value::Table(table) => (self.rules.passes_whole)(table, state),
            Value::List(items) => !self.splits_list(items, state)?,
            _ => true,
        };
        if is_whole && !state.is_parent_passed && (state.passes_all || state.has_changes()) {
            let selection = &mut self.selection;
            let (key_start, name_start) = (selection.keys.len(), selection.names.len());
            selection.keys.push_str(&self.key);
            selection.names.extend_from_slice(&self.path[state.rename.map_or(0, |(_, start)| start)..]);
            let (key, name) = (key_start..selection.keys.len(), name_start..selection.names.len());
            selection.entries.push(StoredEntry { key, name, value, state: *state });
        }
        if is_whole && state.marks.is_none() {
            return Ok(());
        }
        let inside = || KeyState { is_parent_passed: state.is_parent_passed || is_whole, ..*state };
        match value {
            Value::Table(table) => self.visit_table(table, &inside()),
            Value::List(items) => self.visit_items(items, &inside()),
            _ => Ok(()),
        }
    }

    /// Returns whether a list is passed item by item.
    fn splits_list(&self, items: &[Value], state: &KeyState<'_>) -> Result<bool, Diagnostic> {
        let has_base_length = as_list(state.base).is_some_and(|base| base.len() == items.len());
        Ok(match self.rules.lists {
            Lists::Whole => false,
            Lists::ChangedItems => !state.passes_all && !state.loses_keys(),
            Lists::ChangedKeys => {
                !state.passes_all && has_base_length && !state.marks.is_some_and(Marks::replaces_a_child)
            }
            Lists::EveryItem if has_base_length || !(state.in_replaced_subtree || state.loses_keys()) => true,
            Lists::EveryItem => {
                let reason = format!(
                    "items cannot change a list's length, and `base` has no list of {} here",
                    count(items.len(), "item")
                );
                let hint = "give `base` the program's list; for other lengths make the field a tuple, and set list = \"python\"";
                return Err(self.options.refuse(&self.key, &reason, hint));
            }
        })
    }

    /// Fails if `table` lacks a key that `base` has, since the program would keep that key.
    fn refuse_lost_keys(&self, table: &Table, state: &KeyState<'_>) -> Result<(), Diagnostic> {
        let base = state.base.and_then(Value::as_table).into_iter().flat_map(Table::keys);
        let dotted = |key| if self.path.is_empty() { String::from(key) } else { format!("{}.{key}", self.key) };
        let mut lost = base.filter(|key| table.get(key).is_none()).map(dotted);
        let Some(key) = lost.find(|key| !self.options.omits(key)) else { return Ok(()) };
        let Options { spec, variant, .. } = self.options;
        let path = KeyPath::parse(&key);
        let unset = variant.unset.iter().find(|(unset, _)| path.starts_with(unset)).map(|(_, span)| span);
        Err(Diagnostic::error(format!("the `{}` style cannot tell the program to drop `{key}`", spec.args.style()))
            .at(unset.unwrap_or_else(|| spec.origin(variant, &path)))
            .label(&spec.base.toward(&path).0.key, "the program would keep this")
            .hint("give it a value instead, or pass the whole config, without `only_overrides`")
            .hint("args = \"hydra\" can delete a key"))
    }
}

fn as_list(value: Option<&Value>) -> Option<&[Value]> {
    match value {
        Some(Value::List(items)) => Some(items),
        _ => None,
    }
}

fn is_identifier(key: &str) -> bool {
    key.as_bytes().first().is_some_and(|first| !first.is_ascii_digit())
        && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}
