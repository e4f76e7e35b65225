//! Parses JSON into a tree. Each level is read as raw slices of the text, whose addresses give their spans.

use std::sync::Arc;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::errors::{finite_float, insert_once, integer_too_large, syntax_error, too_deep};
use super::node::{Content, Entries, MAX_DEPTH, Node};
use crate::model::error::{Diagnostic, Diagnostics, Source, Span};
use crate::model::value::Value;

pub fn parse_json(source: &Arc<Source>, diagnostics: &mut Diagnostics) -> Option<Node> {
    // The depth is checked first, since reading level by level would scan a deep file once for each level.
    if let Err(error) = serde_json::from_str::<serde_json::Value>(&source.text)
        && error.to_string().starts_with("recursion limit")
    {
        return diagnostics.keep(Err(too_deep(&Span::line(source, error.line()))));
    }
    let root = serde_json::from_str(&source.text).map_err(|error| {
        let span = Span::line(source, error.line());
        let line = span.text();
        let hint = if line.contains("NaN") || line.contains("Infinity") {
            "JSON has no NaN or Infinity; set this key in the sweep file, as nan or inf"
        } else {
            "JSON has double quotes only, and no comments or trailing commas"
        };
        json_error(&error, &span, hint)
    });
    diagnostics.keep(root.and_then(|root| parse_node(source, root, 0)))
}

fn json_error(error: &serde_json::Error, span: &Span, hint: &str) -> Diagnostic {
    let message = error.to_string();
    syntax_error("JSON", message.split(" at line ").next().unwrap_or_default(), span, hint)
}

fn parse_node(source: &Arc<Source>, raw: &RawValue, depth: usize) -> Result<Node, Diagnostic> {
    let text = raw.get();
    let start = text.as_ptr().addr() - source.text.as_ptr().addr();
    let span = Span::new(source, start..start + text.len());
    if depth > MAX_DEPTH {
        return Err(too_deep(&span));
    }
    let explain = |error| json_error(&error, &span, "check its escapes");
    let content = match text.as_bytes()[0] {
        b'{' => {
            let mut entries = Entries::new();
            for (key, value) in serde_json::from_str::<Members<'_>>(text).map_err(explain)?.0 {
                let key = parse_node(source, key, depth)?;
                let name = key.as_str().unwrap_or_default().to_owned();
                insert_once(&mut entries, name, Node { key: key.span, ..parse_node(source, value, depth + 1)? })?;
            }
            Content::Table(entries)
        }
        b'[' => {
            let items: Vec<&RawValue> = serde_json::from_str(text).map_err(explain)?;
            Content::List(items.into_iter().map(|item| parse_node(source, item, depth + 1)).collect::<Result<_, _>>()?)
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
