//! Parses JSON into a tree. Each level is read as raw slices of the text, whose addresses give their spans.

use std::borrow::Cow;
use std::sync::Arc;

use regex::{Captures, Regex};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::errors::{finite_float, insert_once, integer_too_large, syntax_error, too_deep};
use super::node::{Content, Entries, MAX_DEPTH, Node};
use crate::model::error::{Diagnostic, Diagnostics, Source, Span};
use crate::model::value::Value;

/// Python writes these words, and JSON itself has no form for their values.
const PYTHON_WORDS: [(&str, f64); 3] =
    [("NaN", f64::NAN), ("Infinity", f64::INFINITY), ("-Infinity", f64::NEG_INFINITY)];

pub fn parse_json(source: &Arc<Source>, diagnostics: &mut Diagnostics) -> Option<Node> {
    let text = mask_python_words(&source.text);
    // The depth is checked first, since reading level by level would scan a deep file once for each level.
    if let Err(error) = serde_json::from_str::<serde_json::Value>(&text)
        && error.to_string().starts_with("recursion limit")
    {
        return diagnostics.keep(Err(too_deep(&Span::line(source, error.line()))));
    }
    let root = serde_json::from_str(&text).map_err(|error| {
        let hint = "JSON has double quotes only, and no comments or trailing commas";
        json_error(&error, &Span::line(source, error.line()), hint)
    });
    diagnostics.keep(root.and_then(|root| parse_node(source, &text, root, 0)))
}

/// Replaces each of Python's words by an empty list of the same length, so that the text parses and offsets stay.
fn mask_python_words(text: &str) -> Cow<'_, str> {
    if !PYTHON_WORDS.iter().any(|(word, _)| text.contains(word)) {
        return text.into();
    }
    let strings_and_words = Regex::new(r#""(?:[^"\\]|\\.)*"|(NaN|-?Infinity)"#).expect("the pattern is valid");
    strings_and_words.replace_all(text, |found: &Captures<'_>| match found.get(1) {
        Some(word) => format!("[{}]", " ".repeat(word.len() - 2)),
        None => found[0].to_owned(),
    })
}

fn json_error(error: &serde_json::Error, span: &Span, hint: &str) -> Diagnostic {
    let message = error.to_string();
    syntax_error("JSON", message.split(" at line ").next().unwrap_or_default(), span, hint)
}

/// `raw` is a slice of `masked`, which is the source's text without Python's words.
fn parse_node(source: &Arc<Source>, masked: &str, raw: &RawValue, depth: usize) -> Result<Node, Diagnostic> {
    let text = raw.get();
    let start = text.as_ptr().addr() - masked.as_ptr().addr();
    let span = Span::new(source, start..start + text.len());
    if depth > MAX_DEPTH {
        return Err(too_deep(&span));
    }
    if let Some((_, number)) = PYTHON_WORDS.iter().find(|(word, _)| span.text() == *word) {
        return Ok(Node::new(Content::Scalar(Value::Float(*number)), span));
    }
    let explain = |error| json_error(&error, &span, "check its escapes");
    let content = match text.as_bytes()[0] {
        b'{' => {
            let mut entries = Entries::new();
            for (key, value) in serde_json::from_str::<Members<'_>>(text).map_err(explain)?.0 {
                let key = parse_node(source, masked, key, depth)?;
                let name = key.as_str().unwrap_or_default().to_owned();
                insert_once(
                    &mut entries,
                    name,
                    Node { key: key.span, ..parse_node(source, masked, value, depth + 1)? },
                )?;
            }
            Content::Table(entries)
        }
        b'[' => {
            let items: Vec<&RawValue> = serde_json::from_str(text).map_err(explain)?;
            Content::List(
                items.into_iter().map(|item| parse_node(source, masked, item, depth + 1)).collect::<Result<_, _>>()?,
            )
        }
        b'"' => Content::Scalar(serde_json::from_str::<String>(text).map_err(explain)?.into()),
        b'n' => Content::Scalar(Value::Null),
        b't' | b'f' => Content::Scalar(Value::Bool(text == "true")),
        _ if text.contains(['.', 'e', 'E']) => Content::Scalar(finite_float(text, &span)?),
        _ => Content::Scalar(Value::Int(text.parse().map_err(|_| integer_too_large(&span))?)),
    };
    Ok(Node::new(content, span))
}

/// An object's members in their written order, including any repeated keys.
struct Members<'a>(Vec<(&'a RawValue, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(pair) = map.next_entry()? {
            self.0.push(pair);
        }
        Ok(self)
    }
}
