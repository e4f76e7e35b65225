//! Parses the text after an override's `=` into a value or a sweep, by Hydra's grammar. It also spells values as such
//! text.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::functions;
use super::term::{Parsed, Term, plain_values};
use crate::model::error::Diagnostic;
use crate::model::value::{Table, Value, text};
use crate::planner::document::MAX_DEPTH;

static INTEGER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^[+-]?(0|[1-9](_?[0-9])*)$").expect("it is valid"));
static FLOAT: LazyLock<Regex> = LazyLock::new(|| {
    let (whole, digits) = ("(0|[1-9](_?[0-9])*)", "[0-9](_?[0-9])*");
    let mantissa = format!(r"({whole}\.?|{whole}?\.{digits})");
    Regex::new(&format!("(?i)^[+-]?({mantissa}(e[+-]?{digits})?|inf|nan)$")).expect("it is valid")
});

const BLANKS: [char; 2] = [' ', '\t'];

/// Parses an override's value. A notice is added for each function that behaves differently after the import.
pub fn parse(text: &str, notices: &mut Vec<Diagnostic>) -> Parsed<Term> {
    if text.trim_matches(BLANKS).is_empty() {
        return Ok(Term::One("".into()));
    }
    let mut parser = Parser { rest: text, notices };
    let mut terms = vec![parser.element(0)?];
    while parser.eat(',') {
        terms.push(parser.element(0)?);
    }
    if !parser.rest.is_empty() {
        return Err(parser.unexpected());
    }
    if terms.len() == 1 { Ok(terms.remove(0)) } else { Ok(Term::Choice(plain_values(terms)?)) }
}

struct Parser<'a> {
    rest: &'a str,
    notices: &'a mut Vec<Diagnostic>,
}

impl<'a> Parser<'a> {
    /// Skips blanks, then consumes `wanted` if it comes next. Returns whether it did.
    fn eat(&mut self, wanted: char) -> bool {
        self.rest = self.rest.trim_start_matches(BLANKS);
        let Some(rest) = self.rest.strip_prefix(wanted) else { return false };
        self.rest = rest;
        true
    }

    fn unexpected(&self) -> Diagnostic {
        match self.rest.chars().next() {
            None => Diagnostic::error("this value ends too early")
                .hint("close its quotes and brackets; a space after a comma splits it into two words"),
            Some(c) => Diagnostic::error(format!("Hydra does not allow `{c}` here"))
                .hint("put text in straight quotes that reach Hydra, as in 'tag=\"a=b\"'"),
        }
    }

    /// Consumes a name and the `follower` after it, and returns the name. Consumes nothing unless both are there.
    fn name_before(&mut self, follower: char) -> Option<&'a str> {
        let rest = self.rest.trim_start_matches(BLANKS);
        let (name, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?);
        if name.is_empty() {
            return None;
        }
        self.rest = after.trim_start_matches(BLANKS).strip_prefix(follower)?;
        Some(name)
    }

    /// Parses comma-separated items up to and including `close`.
    fn items<T>(&mut self, close: char, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(',') {
                return Err(self.unexpected());
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn element(&mut self, depth: usize) -> Parsed<Term> {
        if depth > MAX_DEPTH / 2 {
            return Err(Diagnostic::error("this value is nested too deeply").hint("flatten it"));
        }
        if self.eat('[') {
            let items = self.items(']', |parser| parser.element(depth + 1))?;
            return Ok(Term::One(plain_values(items)?.into_iter().collect()));
        }
        if self.eat('{') {
            let entries = self.items('}', |parser| match (parser.unquoted(true)?, parser.eat(':')) {
                (Value::Str(key), true) => Ok((key, parser.element(depth + 1)?)),
                (_, true) => Err(Diagnostic::error("the keys of a table must be text here").hint("rename the key")),
                (_, false) => Err(parser.unexpected()),
            })?;
            let (keys, terms): (Vec<_>, Vec<_>) = entries.into_iter().unzip();
            return Ok(Term::One(keys.into_iter().zip(plain_values(terms)?).collect::<Table>().into()));
        }
        if let Some(name) = self.name_before('(') {
            let arguments = self.items(')', |parser| Ok((parser.name_before('='), parser.element(depth + 1)?)))?;
            return functions::call(name, arguments, self.notices);
        }
        let value = match ['"', '\''].into_iter().find(|quote| self.eat(*quote)) {
            Some(quote) => self.quoted(quote)?,
            None => self.unquoted(false)?,
        };
        Ok(Term::One(value))
    }

    /// Parses the rest of a quoted string. Backslashes escape only when they stand just before a quote of the same
    /// kind.
    fn quoted(&mut self, quote: char) -> Parsed<Value> {
        let mut text = String::new();
        while let Some((before, after)) = self.rest.split_once(quote) {
            let backslashes = before.len() - before.trim_end_matches('\\').len();
            text.push_str(&before[..before.len() - backslashes.div_ceil(2)]);
            self.rest = after;
            if backslashes.is_multiple_of(2) {
                return Ok(text.into());
            }
            text.push(quote);
        }
        self.rest = "";
        Err(self.unexpected())
    }

    fn unquoted(&mut self, is_key: bool) -> Parsed<Value> {
        self.rest = self.rest.trim_start_matches(BLANKS);
        let (mut text, mut trimmed_length) = (String::new(), 0);
        while let Some(c) = self.rest.chars().next() {
            let reference = self.rest.strip_prefix("${").and_then(|inside| inside.find('}'));
            let (skipped, end) = match reference {
                Some(length) if length > 0 && !is_key => (0, length + 3),
                _ if c == '\\' && self.rest[1..].starts_with(|next| "\\()[]{}:=, \t".contains(next)) => (1, 2),
                _ if c.is_ascii_alphanumeric() || "_/-\\+.$%*@?| \t".contains(c) || (c == ':' && !is_key) => (0, 1),
                _ => break,
            };
            text.push_str(&self.rest[skipped..end]);
            self.rest = &self.rest[end..];
            if !BLANKS.contains(&c) {
                trimmed_length = text.len();
            }
        }
        text.truncate(trimmed_length);
        if text.is_empty() { Err(self.unexpected()) } else { infer_type(&text) }
    }
}

/// Reads unquoted text as null, a boolean or a number if it looks like one, and otherwise as a string.
fn infer_type(text: &str) -> Parsed<Value> {
    let digits = text.replace('_', "");
    let too_large = || Diagnostic::error("this integer does not fit in 64 bits").hint("quote it to pass it on as text");
    Ok(match text.to_ascii_lowercase().as_str() {
        "null" => Value::Null,
        "true" => Value::Bool(true),
        "false" => Value::Bool(false),
        _ if INTEGER.is_match(text) => Value::Int(digits.parse().map_err(|_| too_large())?),
        _ => match digits.parse() {
            Ok(number) if FLOAT.is_match(text) => Value::Float(number),
            _ => text.into(),
        },
    })
}

/// Returns text that Hydra parses as `value`. Any `${reference}` in it stays a reference.
pub fn spell(value: &Value) -> String {
    match value {
        Value::Str(text) if !text.is_empty() && parse(text, &mut Vec::new()) == Ok(Term::One(value.clone())) => {
            text.to_string()
        }
        Value::Str(text) => {
            let doubled = |part: &str| format!("{part}{}", &part[part.trim_end_matches('\\').len()..]);
            format!("'{}'", text.split('\'').map(doubled).join("\\'"))
        }
        Value::List(items) => format!("[{}]", items.iter().map(spell).join(",")),
        Value::Table(table) => {
            let escaped = |c: char| if "\\()[]{}:=, \t".contains(c) { format!("\\{c}") } else { c.to_string() };
            let entry = |(key, value): (&str, _)| format!("{}:{}", key.chars().map(escaped).join(""), spell(value));
            format!("{{{}}}", table.iter().map(entry).join(","))
        }
        _ => text::plain(value),
    }
}
