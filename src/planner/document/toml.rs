//! Parses TOML into a tree. A date or time is kept as the string that was written.

use std::ops::Range;
use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::errors::{finite_float, integer_too_large, syntax_error, too_deep};
use super::node::{Content, MAX_DEPTH, Node};
use crate::model::error::{Diagnostic, Diagnostics, Source, Span};
use crate::model::value::Value;

pub fn parse_toml(source: &Arc<Source>, diagnostics: &mut Diagnostics) -> Option<Node> {
    let (table, errors) = DeTable::parse_recoverable(&source.text);
    let mut reported_lines = Vec::new();
    for error in errors.iter().take(20) {
        let span = Span::new(source, error.span().unwrap_or(0..0));
        // The parser reports one mistake several times as it recovers, so each line gets only one error.
        if !reported_lines.contains(&span.line_number()) {
            reported_lines.push(span.line_number());
            diagnostics.push(explain(error.message(), &span));
        }
    }
    if !errors.is_empty() {
        return None;
    }
    let root = Spanned::new(0..0, DeValue::Table(table.into_inner()));
    diagnostics.keep(Converter { source, offset: 0 }.node(&root, 0))
}

/// Parses the span's text as one TOML value. Returns `None` if it is not exactly one value.
pub fn parse_toml_value(span: &Span) -> Option<Result<Node, Diagnostic>> {
    let value = DeValue::parse(span.text()).ok().filter(|value| value.span() == (0..span.text().len()))?;
    Some(Converter { source: span.source(), offset: span.range().start }.node(&value, 0))
}

fn explain(message: &str, span: &Span) -> Diagnostic {
    if message.contains("recurs") {
        return too_deep(span);
    }
    let hint = if message.contains("duplicate") {
        "give each key and each [table] once; a repeated table is [[name]]"
    } else if message.contains("extend") {
        "a key cannot hold a value and keys beneath it too; see `args.rename`"
    } else if message.contains("escape") {
        "double each backslash, or use 'single quotes'"
    } else {
        hint_for_line(span.lines().text())
    };
    syntax_error("TOML", message, span, hint)
}

/// Guesses the mistake from the line itself, for the errors whose message does not reveal it.
fn hint_for_line(line: &str) -> &'static str {
    let Some((_, value)) = line.split_once('=') else {
        return "a line is `key = value` or a [table]; check the quotes and brackets above it too";
    };
    let value = value.trim();
    if ["True", "False"].iter().any(|word| value.contains(word)) {
        "booleans are `true` and `false`"
    } else if ["None", "null", "none"].iter().any(|word| value.contains(word)) {
        "TOML has no null: write \"[none, 0.1]\" as an axis, or \"none\" under [derived]"
    } else if value.starts_with('.') {
        "a float needs a digit on each side of its point, as in 0.5"
    } else if !value.starts_with(['"', '\'', '[', '{']) {
        "text, expressions and quantities go in \"quotes\""
    } else {
        "check the quotes, commas and brackets here"
    }
}

struct Converter<'a> {
    source: &'a Arc<Source>,
    /// Where in the source the parsed text starts.
    offset: usize,
}

impl Converter<'_> {
    fn span(&self, range: Range<usize>) -> Span {
        Span::new(self.source, range.start + self.offset..range.end + self.offset)
    }

    fn node(&self, value: &Spanned<DeValue<'_>>, depth: usize) -> Result<Node, Diagnostic> {
        let span = self.span(value.span());
        if depth > MAX_DEPTH {
            return Err(too_deep(&span));
        }
        let content = match value.get_ref() {
            DeValue::String(text) => Content::Scalar((**text).into()),
            DeValue::Boolean(value) => Content::Scalar(Value::Bool(*value)),
            DeValue::Datetime(_) => Content::Scalar(span.text().into()),
            DeValue::Integer(number) => {
                let number = i64::from_str_radix(number.as_str(), number.radix());
                Content::Scalar(Value::Int(number.map_err(|_| integer_too_large(&span))?))
            }
            DeValue::Float(number) => Content::Scalar(match number.as_str() {
                "inf" | "+inf" => Value::Float(f64::INFINITY),
                "-inf" => Value::Float(f64::NEG_INFINITY),
                "nan" | "+nan" | "-nan" => Value::Float(f64::NAN),
                digits => finite_float(digits, &span)?,
            }),
            DeValue::Array(items) => {
                Content::List(items.iter().map(|item| self.node(item, depth + 1)).collect::<Result<_, _>>()?)
            }
            DeValue::Table(table) => {
                let entries = table.iter().map(|(key, value)| {
                    Ok((key.get_ref().to_string(), Node { key: self.span(key.span()), ..self.node(value, depth + 1)? }))
                });
                Content::Table(entries.collect::<Result<_, Diagnostic>>()?)
            }
        };
        Ok(Node::new(content, span))
    }
}
