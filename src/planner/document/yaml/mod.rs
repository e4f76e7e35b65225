//! Builds a tree from the YAML parser's events. Anchors and merge keys are resolved here, with a limit on copying.

mod scalar;

use std::collections::HashMap;
use std::sync::Arc;

use serde_saphyr::granit_parser::{self as events, Event, Parser, ScalarStyle, StrInput, Tag};

use crate::model::error::{Diagnostic, Diagnostics, Source, Span, grouped};
use crate::model::value::{Value, typed_key};
use crate::planner::document::errors::{insert_once, syntax_error, too_deep};
use crate::planner::document::node::{Content, Entries, MAX_DEPTH, Node};

/// How many values anchors and aliases may copy. Sixteen bytes of text count as one more value.
const MAX_COPIED: usize = 250_000;

pub fn parse_yaml(source: &Arc<Source>, diagnostics: &mut Diagnostics) -> Option<Node> {
    let parser = Parser::new_from_str(&source.text);
    let document = Builder { source, parser, anchors: HashMap::new(), copied: 0, diagnostics }.document();
    diagnostics.keep(document)
}

struct Builder<'a> {
    source: &'a Arc<Source>,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    /// How many values anchors and aliases have copied so far.
    copied: usize,
    diagnostics: &'a mut Diagnostics,
}

impl<'a> Builder<'a> {
    fn document(&mut self) -> Result<Node, Diagnostic> {
        let mut root = None;
        loop {
            match self.next_event()? {
                (Event::StreamEnd { .. }, span) => return Ok(root.unwrap_or_else(|| Node::empty_table(span))),
                (event, span) if event.is_node() => {
                    let node = self.node(event, span, 0)?;
                    if node.scalar() == Some(&Value::Null) {
                        continue;
                    }
                    if root.is_some() {
                        let error = Diagnostic::error("this file holds a second YAML document");
                        return Err(error.at(&node.span).hint("keep one document in each file"));
                    }
                    root = Some(node);
                }
                _ => {}
            }
        }
    }

    /// Returns the next event that is not a comment or an anchor's name.
    fn next_event(&mut self) -> Result<(Event<'a>, Span), Diagnostic> {
        loop {
            let end = self.source.text.len();
            match self.parser.next_event() {
                None => return Err(self.syntax_error("it ends too early", end)),
                Some(Err(error)) => return Err(self.syntax_error(&error.info(), offset(error.marker()))),
                Some(Ok((event, span))) if is_structure(&event) => {
                    return Ok((event, Span::new(self.source, offset(&span.start)..offset(&span.end))));
                }
                Some(Ok(_)) => {}
            }
        }
    }

    fn syntax_error(&self, message: &str, at: usize) -> Diagnostic {
        let span = Span::new(self.source, at..at + 1);
        if message.starts_with("recursion limit") {
            return too_deep(&span);
        }
        let hint = if span.lines().text().contains('\t') {
            "YAML is indented with spaces, never tabs"
        } else {
            "check the indentation, and quote text that holds `: ` or starts with punctuation"
        };
        syntax_error("YAML", message, &span, hint)
    }

    fn node(&mut self, event: Event<'a>, span: Span, depth: usize) -> Result<Node, Diagnostic> {
        if depth > MAX_DEPTH {
            return Err(too_deep(&span));
        }
        let anchor = event.anchor_id();
        let tag = event.tag().map(|tag| core_tag(tag, &span)).transpose()?;
        let mut has_typed_keys = false;
        let content = match event {
            Event::Alias { anchor_id, .. } => return self.alias(anchor_id, span, depth),
            Event::Scalar { value, style, .. } => {
                let is_unquoted = matches!(style, ScalarStyle::Plain { .. });
                Content::Scalar(scalar::resolve(&value, is_unquoted, tag, &span, self.diagnostics)?)
            }
            Event::SequenceStart { .. } => Content::List(self.items(depth)?),
            Event::MappingStart { .. } => Content::Table(self.entries(depth, &mut has_typed_keys)?),
            _ => return Err(self.syntax_error("a value is missing", span.range().start)),
        };
        let node = Node { has_typed_keys, ..Node::new(content, span) };
        if let Some(anchor) = anchor {
            count_copy(&mut self.copied, &node, depth, &node.span)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: usize, span: Span, depth: usize) -> Result<Node, Diagnostic> {
        let Some(node) = self.anchors.get(&anchor) else {
            let error = Diagnostic::error("this alias does not name a finished value");
            return Err(error.at(&span).hint("a value cannot contain itself"));
        };
        count_copy(&mut self.copied, node, depth, &span)?;
        Ok(node.clone())
    }

    fn items(&mut self, depth: usize) -> Result<Vec<Node>, Diagnostic> {
        let mut items = Vec::new();
        loop {
            match self.next_event()? {
                (Event::SequenceEnd { .. }, _) => return Ok(items),
                (event, span) => items.push(self.node(event, span, depth + 1)?),
            }
        }
    }

    fn entries(&mut self, depth: usize, has_typed_keys: &mut bool) -> Result<Entries, Diagnostic> {
        let (mut own, mut inherited, mut quoted_look_alike) = (Entries::new(), Entries::new(), None);
        loop {
            let event = self.next_event()?;
            let is_tagged_as_text = event.0.tag().map(|tag| tag.is_yaml_core_schema_tag("str"));
            let (name, is_unquoted, key) = match event {
                (Event::MappingEnd { .. }, _) => break,
                (Event::Scalar { value, style, .. }, key) => {
                    (value.into_owned(), matches!(style, ScalarStyle::Plain { .. }), key)
                }
                (_, key) => return Err(Diagnostic::error("a key must be text").at(&key).hint("put it in quotes")),
            };
            if is_unquoted {
                scalar::refuse_look_alikes(&name, &key)?;
            }
            match typed_key(&name) {
                Some(_) if is_tagged_as_text.unwrap_or(!is_unquoted) => quoted_look_alike = Some(key.clone()),
                Some(_) => *has_typed_keys = true,
                None if !is_tagged_as_text.unwrap_or(!is_unquoted) => {
                    scalar::warn_of_key_read_as_text(&name, &key, self.diagnostics);
                }
                None => {}
            }
            let (event, span) = self.next_event()?;
            let node = Node { key, ..self.node(event, span, depth + 1)? };
            if !(is_unquoted && name == "<<") {
                insert_once(&mut own, name, node)?;
                continue;
            }
            for parent in node.one_or_many() {
                let Some(entries) = parent.entries() else {
                    return Err(Diagnostic::error("`<<` merges only mappings").at(&node.key).hint("write `<<: *name`"));
                };
                *has_typed_keys |= parent.has_typed_keys;
                for (name, value) in entries {
                    inherited.entry(name.clone()).or_insert_with(|| value.clone());
                }
            }
        }
        if let Some(key) = quoted_look_alike.filter(|_| *has_typed_keys) {
            self.diagnostics.push(lost_quotes(&key));
        }
        inherited.extend(own);
        Ok(inherited)
    }
}

pub fn lost_quotes(key: &Span) -> Diagnostic {
    Diagnostic::warning("this key loses its quotes, since other keys of its table are not text")
        .at(key)
        .hint("quote all of the table's keys, or none")
}

fn is_structure(event: &Event<'_>) -> bool {
    event.is_node() || matches!(event, Event::StreamEnd { .. } | Event::SequenceEnd { .. } | Event::MappingEnd { .. })
}

fn offset(marker: &events::Marker) -> usize {
    marker.byte_offset().unwrap_or(marker.index())
}

/// Returns the name of a tag of YAML's core schema. Any other tag is an error.
fn core_tag(tag: &Tag, span: &Span) -> Result<&'static str, Diagnostic> {
    let known = ["str", "int", "float", "bool", "null", "seq", "map"];
    known.into_iter().find(|name| tag.is_yaml_core_schema_tag(name)).ok_or_else(|| {
        Diagnostic::error(format!("the YAML tag `{}` means something only to one program", tag.original()))
            .at(span)
            .hint("write the plain value, or let that program load this file itself")
    })
}

/// Adds a copy of `node`, made at `depth`, to the count in `copied`. Fails at `span` if that exceeds a limit.
fn count_copy(copied: &mut usize, node: &Node, depth: usize, span: &Span) -> Result<(), Diagnostic> {
    *copied += 1 + (node.as_str().map_or(0, str::len) + node.key.range().len()) / 16;
    if depth > MAX_DEPTH {
        return Err(too_deep(span));
    }
    if *copied > MAX_COPIED {
        return Err(Diagnostic::error(format!("aliases expand to more than {} values", grouped(MAX_COPIED as u128)))
            .at(span)
            .hint("repeat less through aliases"));
    }
    match &node.content {
        Content::Scalar(_) => Ok(()),
        Content::List(items) => items.iter().try_for_each(|item| count_copy(copied, item, depth + 1, span)),
        Content::Table(entries) => entries.values().try_for_each(|item| count_copy(copied, item, depth + 1, span)),
    }
}
