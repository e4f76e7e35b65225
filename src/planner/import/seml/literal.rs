//! seml tries to read every string in its file as a Python literal, so `"1e-5"` is a float and `None` is null.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::error::{Diagnostic, Diagnostics, Span};
use crate::model::value::{Table, Value};
use crate::planner::document::{Content, MAX_DEPTH, Node};

static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    let digits = "[0-9](_?[0-9])*";
    let decimal = format!(r"({digits}(\.({digits})?)?|\.{digits})(e[+-]?{digits})?j?");
    Regex::new(&format!("(?i)^[+-]? *(0x(_?[0-9a-f])+|0o(_?[0-7])+|0b(_?[01])+|{decimal})")).expect("it is valid")
});

/// Replaces each string in `node` that is a Python literal with the literal's value.
pub fn evaluate_strings(node: &mut Node, diagnostics: &mut Diagnostics) {
    match &mut node.content {
        Content::List(items) => items.iter_mut().for_each(|item| evaluate_strings(item, diagnostics)),
        Content::Table(entries) => entries.values_mut().for_each(|entry| evaluate_strings(entry, diagnostics)),
        Content::Scalar(Value::Str(text)) => {
            let mut parser = Parser { rest: text, is_unsupported: false };
            let Some(value) = parser.tuple(0) else { return };
            // Only a comment may follow the literal.
            if !parser.rest.trim().is_empty() && !parser.eat('#') {
                return;
            }
            if parser.is_unsupported {
                diagnostics.push(
                    Diagnostic::error("seml reads this as a Python value that a config cannot hold")
                        .at(&node.span)
                        .hint("write it in plain YAML; to keep it as text, put Python's quotes inside YAML's"),
                );
            } else {
                node.content = content(&value, &node.span);
            }
        }
        Content::Scalar(_) => {}
    }
}

fn content(value: &Value, span: &Span) -> Content {
    let node = |value| Node::new(content(value, span), span.clone());
    match value {
        Value::List(items) => Content::List(items.iter().map(node).collect()),
        Value::Table(table) => Content::Table(table.iter().map(|(key, value)| (key.to_owned(), node(value))).collect()),
        scalar => Content::Scalar(scalar.clone()),
    }
}

/// A parser of Python literals. Its methods return `None` if the text is not a literal.
struct Parser<'a> {
    rest: &'a str,
    /// Whether the literal holds what a config cannot: a set, bytes, a complex or huge number, a key that is not text,
    /// or a rare escape.
    is_unsupported: bool,
}

impl Parser<'_> {
    /// Skips white space, then consumes `wanted` if it comes next. Returns whether it did.
    fn eat(&mut self, wanted: char) -> bool {
        self.rest = self.rest.trim_start();
        let Some(rest) = self.rest.strip_prefix(wanted) else { return false };
        self.rest = rest;
        true
    }

    /// Marks the literal as unsupported, and returns a placeholder so that parsing can go on.
    fn unsupported(&mut self) -> Value {
        self.is_unsupported = true;
        Value::Null
    }

    /// Parses comma-separated items. Returns them, and whether there was a comma.
    fn items<T>(&mut self, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<(Vec<T>, bool)> {
        let (mut items, mut has_comma) = (Vec::new(), false);
        while !self.rest.trim().is_empty() && !self.rest.trim_start().starts_with([')', ']', '}']) {
            items.push(item(self)?);
            if !self.eat(',') {
                break;
            }
            has_comma = true;
        }
        Some((items, has_comma))
    }

    /// Parses a tuple, or one value without a comma. A tuple becomes a list, as it does once seml has stored it.
    fn tuple(&mut self, depth: usize) -> Option<Value> {
        match self.items(|parser| parser.value(depth))? {
            (mut items, false) if depth == 0 || !items.is_empty() => items.pop(),
            (items, _) => Some(items.into_iter().collect()),
        }
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        if depth > MAX_DEPTH {
            return None;
        }
        if self.eat('(') {
            let tuple = self.tuple(depth + 1)?;
            return self.eat(')').then_some(tuple);
        }
        if self.eat('[') {
            let (items, _) = self.items(|parser| parser.value(depth + 1))?;
            return self.eat(']').then(|| items.into_iter().collect());
        }
        if self.eat('{') {
            let (entries, _) = self.items(|parser| {
                let key = parser.value(depth + 1)?;
                let value = if parser.eat(':') { parser.value(depth + 1)? } else { parser.unsupported() };
                parser.is_unsupported |= key.as_str().is_none();
                Some((key.as_str().unwrap_or_default().to_owned(), value))
            })?;
            return self.eat('}').then(|| entries.into_iter().collect::<Table>().into());
        }
        for (keyword, value) in [("None", Value::Null), ("True", Value::Bool(true)), ("False", Value::Bool(false))] {
            if let Some(rest) = self.rest.strip_prefix(keyword) {
                self.rest = rest;
                return Some(value);
            }
        }
        if NUMBER.is_match(self.rest) { self.number() } else { self.string() }
    }

    fn number(&mut self) -> Option<Value> {
        let (written, rest) = self.rest.split_at(NUMBER.find(self.rest)?.end());
        self.rest = rest;
        let text = written.replace(['_', ' ', '+'], "").to_lowercase();
        let prefixed = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().find(|(prefix, _)| text.contains(prefix));
        let digits = text.trim_start_matches('-');
        let value = match prefixed {
            Some((prefix, radix)) => i64::from_str_radix(&text.replacen(prefix, "", 1), radix).ok().map(Value::Int),
            None if text.contains(['.', 'e', 'j']) => text.parse().ok().map(Value::Float),
            None if digits.starts_with('0') && digits.contains(|c| c != '0') => return None,
            None => text.parse().ok().map(Value::Int),
        };
        Some(value.unwrap_or_else(|| self.unsupported()))
    }

    fn string(&mut self) -> Option<Value> {
        let is_raw = self.eat('r');
        self.is_unsupported |= self.eat('b');
        let quote = ['\'', '"'].into_iter().find(|quote| self.eat(*quote))?;
        let (mut text, mut chars) = (String::new(), self.rest.chars());
        loop {
            match chars.next().filter(|c| *c != '\n')? {
                '\\' => match chars.next()? {
                    c if is_raw => text.extend(['\\', c]),
                    'n' => text.push('\n'),
                    't' => text.push('\t'),
                    c @ ('\\' | '\'' | '"') => text.push(c),
                    c if "abfrvxuUN01234567\n".contains(c) => self.is_unsupported = true,
                    c => text.extend(['\\', c]),
                },
                c if c == quote => break,
                c => text.push(c),
            }
        }
        self.rest = chars.as_str();
        Some(text.into())
    }
}
