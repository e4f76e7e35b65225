//! Which values of a config are passed, under which names and in which order: `only_overrides`, `omit`, `rename`.

use std::ops::Range;

use itertools::Itertools;

use super::entry::{Entry, Place, Segment};
use super::marks::Marks;
use super::options::Options;
use super::words::Words;
use crate::model::error::{Diagnostic, count};
use crate::model::value::{KeyPath, Table, Value};

/// Where a style stops taking a config apart.
#[derive(Clone, Copy)]
pub struct Rules {
    pub sends_whole: fn(&Table, &Place<'_>) -> bool,
    pub lists: Lists,
    /// Whether the style has words of its own that delete a key.
    pub deletes: bool,
}

impl Rules {
    pub const LEAVES: Self = Self { sends_whole: |_, _| false, lists: Lists::Whole, deletes: false };
}

#[derive(Clone, Copy, PartialEq)]
pub enum Lists {
    Whole,
    /// Under `only_overrides`, a changed item is passed by its index.
    ChangedItems,
    /// The same, but only for the keys of tables in the list.
    ChangedKeys,
    EveryItem,
}

/// The entries of one config. They share buffers, so that a key costs no allocation.
pub struct Selection<'a> {
    keys: String,
    names: Vec<Segment<'a>>,
    entries: Vec<(Range<usize>, Range<usize>, &'a Value, Place<'a>)>,
}

impl<'a> Selection<'a> {
    pub fn of(config: &'a Table, options: &'a Options<'a>, rules: Rules) -> Result<Self, Diagnostic> {
        let found =
            Self { keys: String::with_capacity(1000), names: Vec::with_capacity(80), entries: Vec::with_capacity(40) };
        let mut walk = Walk { options, rules, key: String::with_capacity(100), path: Vec::with_capacity(8), found };
        let root = Place {
            marks: Some(&options.marks),
            base: Some(&options.base),
            is_new: false,
            is_wanted: !options.only_overrides,
            is_sent: false,
            is_plain: true,
            rename: None,
        };
        walk.table(config, &root)?;
        if options.spec.args.rename.is_some() {
            walk.found.entries.sort_by_key(|(.., place)| place.rename.map_or(usize::MAX, |(order, _)| order));
        }
        Ok(walk.found)
    }

    pub fn iter(&self) -> impl Iterator<Item = Entry<'_>> {
        self.entries.iter().map(|(key, name, value, place)| Entry {
            key: &self.keys[key.clone()],
            name: &self.names[name.clone()],
            value,
            place,
        })
    }

    pub fn is_plain(&self) -> bool {
        self.entries.iter().all(|(.., place)| place.is_plain)
    }

    /// Refuses two entries with one name. `spell` adds every name that an entry answers to.
    pub fn refuse_clashes(
        &self,
        options: &Options<'_>,
        spell: impl Fn(&Entry<'_>, &mut Words),
    ) -> Result<(), Diagnostic> {
        let (mut names, mut keys) = (Words::default(), Vec::with_capacity(self.entries.len()));
        for entry in self.iter() {
            spell(&entry, &mut names);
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

struct Walk<'a> {
    options: &'a Options<'a>,
    rules: Rules,
    key: String,
    path: Vec<Segment<'a>>,
    found: Selection<'a>,
}

impl<'a> Walk<'a> {
    /// Whether the program starts from `base` here, and keeps whatever is not passed.
    fn keeps_base(&self, place: &Place<'_>) -> bool {
        let is_in_list = || self.path.iter().any(|segment| matches!(segment, Segment::Index(_)));
        !place.is_sent && !self.rules.deletes && (self.options.only_overrides || is_in_list())
    }

    fn table(&mut self, table: &'a Table, place: &Place<'a>) -> Result<(), Diagnostic> {
        if (place.is_new || place.loses_keys()) && self.keeps_base(place) {
            self.refuse_lost_keys(table, place)?;
        }
        for (key, value) in table.iter() {
            let marks = place.marks.and_then(|marks| marks.at(key));
            let base = place.base.filter(|_| marks.is_some() || place.is_new).and_then(Value::as_table);
            self.enter(Segment::Key(key), value, Place { marks, base: base.and_then(|base| base.get(key)), ..*place })?;
        }
        Ok(())
    }

    fn items(&mut self, items: &'a [Value], place: &Place<'a>) -> Result<(), Diagnostic> {
        for (index, item) in items.iter().enumerate() {
            let marks = place.marks.and_then(|marks| marks.item(index));
            let base = list(place.base).and_then(|base| base.get(index));
            self.enter(Segment::Index(index), item, Place { marks, base, ..*place })?;
        }
        Ok(())
    }

    fn enter(&mut self, segment: Segment<'a>, value: &'a Value, mut place: Place<'a>) -> Result<(), Diagnostic> {
        place.is_new |= place.is_replaced();
        place.is_wanted |= place.is_new;
        if place.marks.is_none() && (place.is_sent || !place.is_wanted) {
            return Ok(());
        }
        let (length, depth) = (self.key.len(), self.path.len());
        if depth > 0 {
            self.key.push('.');
        }
        match segment {
            Segment::Key(key) => self.key.push_str(key),
            Segment::Index(index) => self.key.push_str(itoa::Buffer::new().format(index)),
        }
        if let Some((order, name)) = place.marks.and_then(|marks| marks.rename) {
            self.path.extend(name.split('.').map(Segment::Key));
            place = Place { rename: Some((order, depth)), is_sent: false, is_plain: false, ..place };
        } else {
            self.path.push(segment);
            place.is_plain &= matches!(segment, Segment::Key(key) if is_identifier(key));
        }
        if !self.options.omits(&self.key) {
            self.value(value, &place)?;
        }
        self.key.truncate(length);
        self.path.truncate(depth);
        Ok(())
    }

    fn value(&mut self, value: &'a Value, place: &Place<'a>) -> Result<(), Diagnostic> {
        let is_whole = match value {
            Value::Table(table) if table.is_empty() && place.is_wanted => {
                if !(self.rules.sends_whole)(table, place) {
                    self.table(table, place)?;
                }
                true
            }
            Value::Table(table) => (self.rules.sends_whole)(table, place),
            Value::List(items) => !self.splits(items, place)?,
            _ => true,
        };
        if is_whole && !place.is_sent && (place.is_wanted || place.is_touched()) {
            let found = &mut self.found;
            let (key, name) = (found.keys.len(), found.names.len());
            found.keys.push_str(&self.key);
            found.names.extend_from_slice(&self.path[place.rename.map_or(0, |(_, start)| start)..]);
            found.entries.push((key..found.keys.len(), name..found.names.len(), value, *place));
        }
        let inside = || Place { is_sent: place.is_sent || is_whole, ..*place };
        match value {
            _ if is_whole && place.marks.is_none() => Ok(()),
            Value::Table(table) => self.table(table, &inside()),
            Value::List(items) => self.items(items, &inside()),
            _ => Ok(()),
        }
    }

    /// Whether a list is passed item by item.
    fn splits(&self, items: &[Value], place: &Place<'_>) -> Result<bool, Diagnostic> {
        let is_as_long = list(place.base).is_some_and(|base| base.len() == items.len());
        Ok(match self.rules.lists {
            Lists::Whole => false,
            Lists::ChangedItems => !place.is_wanted && !place.loses_keys(),
            Lists::ChangedKeys => !place.is_wanted && is_as_long && !place.marks.is_some_and(Marks::replaces_a_child),
            Lists::EveryItem if is_as_long || !(place.is_new || place.loses_keys()) => true,
            Lists::EveryItem => {
                let why = format!(
                    "items cannot change a list's length, and `base` has no list of {} here",
                    count(items.len(), "item")
                );
                let remedy = "give `base` the program's list; for other lengths make the field a tuple, and set list = \"python\"";
                return Err(self.options.refuse(&self.key, &why, remedy));
            }
        })
    }

    fn refuse_lost_keys(&self, table: &Table, place: &Place<'_>) -> Result<(), Diagnostic> {
        let base = place.base.and_then(Value::as_table).into_iter().flat_map(Table::keys);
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

fn list(value: Option<&Value>) -> Option<&[Value]> {
    match value {
        Some(Value::List(items)) => Some(items),
        _ => None,
    }
}

fn is_identifier(key: &str) -> bool {
    key.as_bytes().first().is_some_and(|first| !first.is_ascii_digit())
        && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}
