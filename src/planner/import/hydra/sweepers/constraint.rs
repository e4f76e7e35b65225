//! Converts one of Ax's parameter constraints, such as `a + 2*b <= 1`, to an expression for `where`.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::error::Diagnostic;
use crate::model::value::Value;
use crate::planner::document::Node;
use crate::planner::import::{fields, spell};

static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?").expect("it is valid"));

/// `names` has each parameter's name in Ax, with the expression that reads it from a run's config.
pub fn read(node: &Node, names: &[(String, String)]) -> Result<String, Diagnostic> {
    let text = fields::string(node)?;
    let (mut rest, mut written, mut comparisons) = (text.trim(), String::new(), 0);
    let mut expects_operand = true;
    while !rest.is_empty() {
        let operator = ["<=", ">=", "+", "-", "*"].into_iter().find(|operator| rest.starts_with(operator));
        let length = match (operand(rest, names).filter(|_| expects_operand), operator) {
            (Some((length, operand)), _) => {
                written.push_str(&operand);
                expects_operand = false;
                length
            }
            (None, Some("-")) if expects_operand => {
                written.push('-');
                1
            }
            (None, Some(operator)) if !expects_operand => {
                written.extend([" ", operator, " "]);
                comparisons += usize::from(operator.ends_with('='));
                expects_operand = true;
                operator.len()
            }
            (None, _) => return Err(unreadable(node, &format!("at `{rest}`"))),
        };
        rest = rest[length..].trim_start();
    }
    if expects_operand || comparisons != 1 {
        return Err(unreadable(node, "as one comparison"));
    }
    Ok(written)
}

/// Reads the parameter or the number at the start of `text`. Returns its length there, and its expression.
fn operand(text: &str, names: &[(String, String)]) -> Option<(usize, String)> {
    let ends_word = |rest: &str| !rest.starts_with(|c: char| c.is_alphanumeric() || "_.".contains(c));
    let matching = names.iter().filter(|(name, _)| text.strip_prefix(name.as_str()).is_some_and(ends_word));
    if let Some((name, reference)) = matching.max_by_key(|(name, _)| name.len()) {
        return Some((name.len(), reference.clone()));
    }
    let digits = NUMBER.find(text)?.as_str();
    let number = digits.parse().map(Value::Int).or(digits.parse().map(Value::Float)).ok()?;
    Some((digits.len(), spell::expression(&number)))
}

fn unreadable(node: &Node, place: &str) -> Diagnostic {
    Diagnostic::error(format!("this constraint cannot be read {place}"))
        .at(&node.span)
        .hint("write `a <= b` or `a + 2*b >= 1`, with the names of the search's parameters")
}
