//! The names in an expression's text. The engine's own list stops at subscripts and misses what is sliced.

use crate::model::value::KeyPath;
use Token::{Number, Sign, Text, Word};

const KEYWORDS: [&str; 13] =
    ["and", "or", "not", "in", "is", "if", "else", "true", "false", "none", "True", "False", "None"];
/// The filters and tests that ask whether a name exists.
const GUARDS: [&str; 4] = ["default", "d", "defined", "undefined"];

#[derive(Default)]
pub struct Names {
    /// Sorted, each with its attributes and constant subscripts. A function that is called is none.
    pub variables: Vec<KeyPath>,
    /// It has `config[…]` with a key that is computed.
    pub picks_any_key: bool,
    pub expects_undefined: bool,
    pub has_slice: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    Word(&'a str),
    Number(&'a str),
    Text(&'a str),
    Sign(&'a str),
}

impl Names {
    /// `text` must be a valid expression.
    pub fn of(text: &str) -> Self {
        let (tokens, mut names, mut open) = (tokens(text), Self::default(), Vec::new());
        for (at, token) in tokens.iter().enumerate() {
            match (&tokens[..at], *token, &tokens[at + 1..]) {
                (_, Sign("(" | "[" | "{"), _) => open.push(*token),
                (_, Sign(")" | "]" | "}"), _) => _ = open.pop(),
                (_, Sign(":"), _) => names.has_slice |= open.last() == Some(&Sign("[")),
                ([.., Sign("|") | Word("is")] | [.., Word("is"), Word("not")], Word(name), _) => {
                    names.expects_undefined |= GUARDS.contains(&name);
                }
                ([.., Sign(".")], _, _) | (_, _, [Sign("(" | "="), ..]) => {}
                (_, Word(name), after) if !KEYWORDS.contains(&name) => names.add(name, after),
                _ => {}
            }
        }
        names.variables.sort();
        names.variables.dedup();
        names
    }

    fn add(&mut self, root: &str, mut after: &[Token<'_>]) {
        let mut path = KeyPath::parse(root);
        loop {
            (path, after) = match after {
                [Sign("."), _, Sign("("), ..] => break,
                [Sign("."), Word(key) | Number(key), rest @ ..] => (path.child(key), rest),
                [Sign("["), Text(key), Sign("]"), rest @ ..] if !key.contains('\\') => (path.child(key), rest),
                [Sign("["), Number(key), Sign("]"), rest @ ..] if key.parse::<usize>().is_ok() => {
                    (path.child(key), rest)
                }
                _ => break,
            };
        }
        self.picks_any_key |= path.segments() == ["config"] && after.first() == Some(&Sign("["));
        self.variables.push(path);
    }
}

fn tokens(text: &str) -> Vec<Token<'_>> {
    let (mut rest, mut tokens) = (text.trim_start(), Vec::new());
    while let Some(first) = rest.chars().next() {
        let word = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
        let (token, length) = match first {
            '\'' | '"' => {
                let mut is_escaped = false;
                let closes = |c: char| {
                    let closes = c == first && !is_escaped;
                    is_escaped = c == '\\' && !is_escaped;
                    closes
                };
                let Some(length) = rest[1..].find(closes) else { break };
                (Text(&rest[1..=length]), length + 2)
            }
            '0'..='9' => (Number(&rest[..word]), word),
            _ if word > 0 => (Word(&rest[..word]), word),
            _ => {
                let length = if rest.starts_with("==") { 2 } else { first.len_utf8() };
                (Sign(&rest[..length]), length)
            }
        };
        tokens.push(token);
        rest = rest[length..].trim_start();
    }
    tokens
}
