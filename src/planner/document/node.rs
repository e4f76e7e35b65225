//! The tree that every parser produces.

use indexmap::IndexMap;

use crate::model::error::Span;
use crate::model::value::{KeyPath, Table, Value};

/// How deep tables and lists may nest. It bounds every recursion over a config.
pub const MAX_DEPTH: usize = 64;

pub type Entries = IndexMap<String, Node>;

#[derive(Clone, Debug)]
pub struct Node {
    pub content: Content,
    pub span: Span,
    /// The span of the key that holds this node. A list item or a whole file has no key, so there it is the node's
    /// span.
    pub key: Span,
    /// Whether this table replaces a weaker one instead of merging into it. It does if it stands for something else,
    /// such as a file's name.
    pub replaces: bool,
    /// See [`Table::has_typed_keys`].
    pub has_typed_keys: bool,
    /// Whether it comes from a file that `base` names, which was written for the program and not for a sweep.
    pub is_in_base_file: bool,
}

#[derive(Clone, Debug)]
pub enum Content {
    Scalar(Value),
    List(Vec<Node>),
    Table(Entries),
}

impl Node {
    pub fn new(content: Content, span: Span) -> Self {
        Self { content, key: span.clone(), span, replaces: false, has_typed_keys: false, is_in_base_file: false }
    }

    pub fn empty_table(span: Span) -> Self {
        Self::new(Content::Table(Entries::new()), span)
    }

    /// Returns a table that holds only this node, under `key`. The table's span is that of this node's key.
    pub fn nested_under(self, key: &str) -> Self {
        let span = self.key.clone();
        Self::new(Content::Table(Entries::from([(key.to_owned(), self)])), span)
    }

    pub fn kind(&self) -> &'static str {
        match &self.content {
            Content::Scalar(value) => value.kind(),
            Content::List(_) => "a list",
            Content::Table(_) => "a table",
        }
    }

    pub fn scalar(&self) -> Option<&Value> {
        match &self.content {
            Content::Scalar(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        self.scalar()?.as_str()
    }

    pub fn entries(&self) -> Option<&Entries> {
        match &self.content {
            Content::Table(entries) => Some(entries),
            _ => None,
        }
    }

    /// Returns a list's items, or a table's values.
    pub fn children(&self) -> impl Iterator<Item = &Self> {
        let items = if let Content::List(items) = &self.content { &items[..] } else { &[] };
        items.iter().chain(self.entries().into_iter().flat_map(Entries::values))
    }

    pub fn mark_as_base_file(&mut self) {
        self.is_in_base_file = true;
        match &mut self.content {
            Content::Scalar(_) => {}
            Content::List(items) => items.iter_mut().for_each(Self::mark_as_base_file),
            Content::Table(entries) => entries.values_mut().for_each(Self::mark_as_base_file),
        }
    }

    pub fn entries_mut(&mut self) -> Option<&mut Entries> {
        match &mut self.content {
            Content::Table(entries) => Some(entries),
            _ => None,
        }
    }

    /// Returns the items of a list, or else this node alone.
    pub fn one_or_many(&self) -> &[Self] {
        match &self.content {
            Content::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// Returns a table's entry by its key, or a list's item by its index.
    pub fn get(&self, key: &str) -> Option<&Self> {
        match &self.content {
            Content::Table(entries) => entries.get(key),
            Content::List(items) => items.get(key.parse::<usize>().ok()?),
            Content::Scalar(_) => None,
        }
    }

    /// Follows `path` as far as it exists. Returns the node that it reached, and how many segments led there.
    pub fn toward(&self, path: &KeyPath) -> (&Self, usize) {
        let segments = path.segments();
        let (mut node, mut depth) = (self, 0);
        while let Some((child, end)) =
            (depth + 1..=segments.len()).find_map(|end| Some((node.get(&segments[depth..end].join("."))?, end)))
        {
            (node, depth) = (child, end);
        }
        (node, depth)
    }

    pub fn to_value(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
            Content::List(items) => items.iter().map(Self::to_value).collect(),
            Content::Table(_) => self.to_table().into(),
        }
    }

    /// Returns the entries as a table, which is empty if this node is not a table.
    pub fn to_table(&self) -> Table {
        let mut table: Table = self.entries().into_iter().flatten().map(|(key, node)| (key, node.to_value())).collect();
        table.has_typed_keys = self.has_typed_keys;
        table
    }
}
