//! seml retries every string in its file as a Python literal, so `"1e-5"` is a float and `None` is null.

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

pub fn evaluate_strings(node: &mut Node, diagnostics: &mut Diagnostics) {
    match &mut node.content {
        Content::List(items) => items.iter_mut().for_each(|item| evaluate_strings(item, diagnostics)),
        Content::Table(entries) => entries.values_mut().for_each(|entry| evaluate_strings(entry, diagnostics)),
        Content::Scalar(Value::Str(text)) => {
            let mut parser = Parser { rest: text, is_foreign: false };
            let value = parser.tuple(0).filter(|_| parser.rest.trim().is_empty() || parser.eat('#'));
            match value {
                Some(_) if parser.is_foreign => diagnostics.push(
                    Diagnostic::error("seml reads this as a Python value that a config cannot hold")
                        .at(&node.span)
                        .hint("write it in plain YAML; to keep it as text, put Python's quotes inside YAML's"),
                ),
                Some(value) => node.content = content(&value, &node.span),
                None => {}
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

/// Each method gives `None` for what is no literal.
struct Parser<'a> {
    rest: &'a str,
    /// It holds a set, bytes, a complex or vast number, a key that is not text, or a rare escape.
    is_foreign: bool,
}

impl Parser<'_> {
    fn eat(&mut self, wanted: char) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(wanted).map(|rest| self.rest = rest).is_some()
    }

    fn foreign(&mut self) -> Value {
        self.is_foreign = true;
        Value::Null
    }

    /// Items between commas, and whether there was a comma.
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

    /// A tuple is a list, as it is once seml has stored it.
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
            return self.tuple(depth + 1).filter(|_| self.eat(')'));
        }
        if self.eat('[') {
            let (items, _) = self.items(|parser| parser.value(depth + 1))?;
            return self.eat(']').then(|| items.into_iter().collect());
        }
        if self.eat('{') {
            let (entries, _) = self.items(|parser| {
                let key = parser.value(depth + 1)?;
                let value = if parser.eat(':') { parser.value(depth + 1)? } else { parser.foreign() };
                parser.is_foreign |= key.as_str().is_none();
                Some((key.as_str().unwrap_or_default().to_owned(), value))
            })?;
            return self.eat('}').then(|| entries.into_iter().collect::<Table>().into());
        }
        for (word, value) in [("None", Value::Null), ("True", Value::Bool(true)), ("False", Value::Bool(false))] {
            if let Some(rest) = self.rest.strip_prefix(word) {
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
        Some(value.unwrap_or_else(|| self.foreign()))
    }

    fn string(&mut self) -> Option<Value> {
        let is_raw = self.eat('r');
        self.is_foreign |= self.eat('b');
        let quote = ['\'', '"'].into_iter().find(|quote| self.eat(*quote))?;
        let (mut text, mut chars) = (String::new(), self.rest.chars());
        loop {
            match chars.next().filter(|c| *c != '\n')? {
                '\\' => match chars.next()? {
                    c if is_raw => text.extend(['\\', c]),
                    'n' => text.push('\n'),
                    't' => text.push('\t'),
                    c @ ('\\' | '\'' | '"') => text.push(c),
                    c if "abfrvxuUN01234567\n".contains(c) => self.is_foreign = true,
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
