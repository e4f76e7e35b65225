//! TOML, YAML and JSON text in; one kind of tree out, in which every key and value knows its place.

mod json;
mod merge;
mod toml;
mod yaml;

use indexmap::IndexMap;

pub use json::parse_json;
pub use toml::{parse_toml, parse_toml_value};
pub use yaml::parse_yaml;

use crate::model::error::{Diagnostic, Span};
use crate::model::value::{KeyPath, Table, Value};

/// How deep tables and lists may nest. It bounds every recursion over a config.
pub const MAX_DEPTH: usize = 64;

pub type Entries = IndexMap<String, Node>;

#[derive(Clone, Debug)]
pub struct Node {
    pub content: Content,
    pub span: Span,
    /// The key that holds this node; for a list item or a whole file, the node itself.
    pub key: Span,
    /// A table that stands for something else, such as a file's name, replaces instead of merging.
    pub replaces: bool,
}

#[derive(Clone, Debug)]
pub enum Content {
    Scalar(Value),
    List(Vec<Node>),
    Table(Entries),
}

impl Node {
    pub fn new(content: Content, span: Span) -> Self {
        Self { content, key: span.clone(), span, replaces: false }
    }

    pub fn empty_table(span: Span) -> Self {
        Self::new(Content::Table(Entries::new()), span)
    }

    /// A table that holds only this node, at this node's key.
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

    pub fn entries_mut(&mut self) -> Option<&mut Entries> {
        match &mut self.content {
            Content::Table(entries) => Some(entries),
            _ => None,
        }
    }

    /// The items of a list, or else this node alone.
    pub fn one_or_many(&self) -> &[Self] {
        match &self.content {
            Content::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// A table's entry or a list's item.
    pub fn get(&self, key: &str) -> Option<&Self> {
        match &self.content {
            Content::Table(entries) => entries.get(key),
            Content::List(items) => items.get(key.parse::<usize>().ok()?),
            Content::Scalar(_) => None,
        }
    }

    /// The deepest node on the way along `path`, and how many segments lead to it.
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

    /// The entries as a table; an empty one if this is no table.
    pub fn to_table(&self) -> Table {
        self.entries().into_iter().flatten().map(|(key, node)| (key, node.to_value())).collect()
    }
}

pub fn too_deep(span: &Span) -> Diagnostic {
    Diagnostic::error(format!("this is nested more than {MAX_DEPTH} levels deep")).at(span).hint("flatten it")
}

fn integer_too_large(span: &Span) -> Diagnostic {
    Diagnostic::error("this integer does not fit in 64 bits").at(span).hint("quote it to pass it on as text")
}

/// A float that was written as a number, and so must be one.
fn finite_float(text: &str, span: &Span) -> Result<Value, Diagnostic> {
    let digits = text.split(['e', 'E']).next().unwrap_or_default();
    match text.parse::<f64>() {
        Ok(number) if number.is_finite() && (number != 0.0 || !digits.contains(|c| ('1'..='9').contains(&c))) => {
            Ok(Value::Float(number))
        }
        _ => Err(Diagnostic::error("this number is out of a float's range").at(span).hint("quote it if it is text")),
    }
}

/// Adds an entry, refusing a key that is there already: either choice between the two could be wrong.
pub fn insert_once(entries: &mut Entries, key: String, node: Node) -> Result<(), Diagnostic> {
    if let Some(first) = entries.get(&key) {
        return Err(Diagnostic::error(format!("`{key}` is given twice"))
            .at(&node.key)
            .label(&first.key, "first given here")
            .hint("keep one of them"));
    }
    entries.insert(key, node);
    Ok(())
}

/// Names a character on the line that word processors and web pages put in place of a plain one.
fn look_alike_hint(span: &Span) -> Option<&'static str> {
    span.lines().text().chars().find_map(|c| match c {
        '“' | '”' | '„' | '‘' | '’' => Some("this line has curly quotes; type straight ones (\")"),
        '\u{a0}' | '\u{202f}' | '\u{2009}' | '\u{3000}' => Some("this line has a non-breaking space; type a plain one"),
        '\u{200b}' | '\u{feff}' | '\u{2060}' => Some("this line has an invisible zero-width character; type it again"),
        '−' | '–' | '—' => Some("this line has a typographic dash; type a plain minus (-)"),
        _ => None,
    })
}

fn syntax_error(format: &str, message: &str, span: &Span, usual_remedy: &str) -> Diagnostic {
    let remedy = match span.source().text.trim_start() {
        "" => "the file is empty",
        text if text.starts_with("```") => "remove the ``` lines, which belong to Markdown",
        _ => look_alike_hint(span).unwrap_or(usual_remedy),
    };
    Diagnostic::error(format!("invalid {format}: {message}")).at(span).hint(remedy)
}
