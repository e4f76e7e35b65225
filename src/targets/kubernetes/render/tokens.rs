//! The numbered tokens that a template prints in place of values, and how the values are put back.

use crate::model::value::{Table, Value, text};
use crate::planner::document::{Content, Node};
use crate::planner::expr::MAX_VALUES;

pub const OPEN: char = '‹';
pub const CLOSE: char = '›';

/// Replaces tokens by their values. A template can repeat a token at little cost, so this stops at a limit.
pub struct Filler<'a> {
    pub values: &'a [Value],
    /// The size of the values that were put in.
    pub size: u128,
}

impl Filler<'_> {
    pub fn is_overfull(&self) -> bool {
        self.size > MAX_VALUES as u128
    }

    pub fn node(&mut self, node: &Node) -> Value {
        match &node.content {
            _ if self.is_overfull() => Value::Null,
            Content::List(items) => items.iter().map(|item| self.node(item)).collect(),
            Content::Table(entries) => {
                entries.iter().map(|(key, node)| (self.text(key), self.node(node))).collect::<Table>().into()
            }
            Content::Scalar(Value::Str(text)) if text.contains(OPEN) => match next_token(text, self.values) {
                Some(("", value, "")) if node.span.text() == &**text => {
                    self.size += value.weight();
                    value.clone()
                }
                _ => self.text(text).into(),
            },
            Content::Scalar(value) => value.clone(),
        }
    }

    pub fn text(&mut self, mut rest: &str) -> String {
        let mut out = String::new();
        while let Some((before, value, after)) = next_token(rest, self.values).filter(|_| !self.is_overfull()) {
            self.size += value.weight();
            out.push_str(before);
            text::write_plain(&mut out, value);
            rest = after;
        }
        out + rest
    }
}

fn next_token<'t, 'v>(text: &'t str, values: &'v [Value]) -> Option<(&'t str, &'v Value, &'t str)> {
    text.match_indices(OPEN).find_map(|(at, _)| {
        let rest = &text[at + OPEN.len_utf8()..];
        let (number, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        let after = after.strip_prefix(CLOSE)?;
        Some((&text[..at], values.get(number.parse::<usize>().ok()?)?, after))
    })
}
