//! The part of Google's filter language that lists of jobs and of log entries share. As there, OR binds tighter than AND.

use std::iter::Peekable;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

pub enum Filter {
    All(Vec<Filter>),
    Any(Vec<Filter>),
    /// A JSON pointer, an operator and a value.
    Test(String, String, String),
}

static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""[^"]*"|>=|[\w.*-]+|\S"#).unwrap());

impl Filter {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut tokens = TOKEN.find_iter(text).map(|token| token.as_str()).peekable();
        let filter = Self::joined(&mut tokens, "AND").filter(|_| tokens.next().is_none() && text.len() <= 20_000);
        filter.ok_or(format!("bad filter {text}"))
    }

    fn joined<'a>(tokens: &mut Peekable<impl Iterator<Item = &'a str>>, word: &str) -> Option<Self> {
        let mut parts = Vec::new();
        while parts.is_empty() || tokens.next_if_eq(&word).is_some() {
            parts.push(if word == "AND" { Self::joined(tokens, "OR")? } else { Self::term(tokens)? });
        }
        Some(if word == "AND" { Self::All(parts) } else { Self::Any(parts) })
    }

    fn term<'a>(tokens: &mut Peekable<impl Iterator<Item = &'a str>>) -> Option<Self> {
        if tokens.next_if_eq(&"(").is_some() {
            return Self::joined(tokens, "AND").filter(|_| tokens.next() == Some(")"));
        }
        let (path, operator) = (tokens.next()?, tokens.next().filter(|operator| ["=", ":", ">="].contains(operator))?);
        Some(Self::Test(
            format!("/{}", path.replace('.', "/")),
            operator.into(),
            tokens.next()?.trim_matches('"').into(),
        ))
    }

    pub fn holds(&self, object: &Value) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(|part| part.holds(object)),
            Self::Any(parts) => parts.iter().any(|part| part.holds(object)),
            Self::Test(path, operator, wanted) => {
                object.pointer(path).and_then(Value::as_str).is_some_and(|found| match &**operator {
                    "=" => found == wanted,
                    ":" => wanted == "*" || found.contains(wanted),
                    _ => humantime::parse_rfc3339(found).unwrap() >= humantime::parse_rfc3339(wanted).unwrap(),
                })
            }
        }
    }
}
