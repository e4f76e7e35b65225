//! Typed fields of another tool's YAML, with errors that point into it.

use crate::model::error::{Diagnostic, did_you_mean};
use crate::model::value::{Value, text};
use crate::planner::document::{Content, Entries, Node};

fn expected(what: &str, node: &Node, remedy: &str) -> Diagnostic {
    Diagnostic::error(format!("expected {what}, found {}", node.kind())).at(&node.span).hint(remedy)
}

/// A key that is there and not null.
pub fn optional<'a>(node: &'a Node, key: &str) -> Option<&'a Node> {
    node.get(key).filter(|value| value.scalar() != Some(&Value::Null))
}

pub fn required<'a>(node: &'a Node, key: &str) -> Result<&'a Node, Diagnostic> {
    optional(node, key).ok_or_else(|| {
        Diagnostic::error(format!("`{key}` is missing here")).at(&node.key).hint("add it, or check its indentation")
    })
}

pub fn table(node: &Node) -> Result<&Entries, Diagnostic> {
    node.entries().ok_or_else(|| expected("a table", node, "write indented `key: value` lines"))
}

pub fn list(node: &Node) -> Result<&[Node], Diagnostic> {
    match &node.content {
        Content::List(items) => Ok(items),
        _ => Err(expected("a list", node, "write [a, b]")),
    }
}

pub fn values(node: &Node) -> Result<Vec<Value>, Diagnostic> {
    Ok(list(node)?.iter().map(Node::to_value).collect())
}

/// A scalar as a word. A float keeps the digits that were typed.
pub fn word(node: &Node) -> Result<String, Diagnostic> {
    match node.scalar() {
        None | Some(Value::Null) => Err(expected("text", node, "give one value, in quotes")),
        Some(Value::Float(_)) if node.span.text().parse::<f64>().is_ok() => Ok(node.span.text().to_owned()),
        Some(value) => Ok(text::plain(value)),
    }
}

/// An integer or a finite float. Tools have taught people to quote `"1e-4"`, so that counts too.
pub fn number(node: &Node) -> Result<Value, Diagnostic> {
    let quoted = |text: &str| text.parse().map(Value::Int).or(text.parse().map(Value::Float)).ok();
    let value = node.as_str().map_or_else(|| node.scalar().cloned(), quoted);
    let value = value.filter(|value| value.as_number().is_some_and(f64::is_finite));
    value.ok_or_else(|| expected("a finite number", node, "write it like 3, 0.5 or 1e-4"))
}

/// The size of what `number` gave.
pub fn size(number: &Value) -> f64 {
    number.as_number().unwrap_or_default()
}

pub fn integer(node: &Node) -> Result<i64, Diagnostic> {
    match number(node) {
        Ok(Value::Int(number)) => Ok(number),
        Ok(Value::Float(number)) if number.fract() == 0.0 && number.abs() < 1e15 => Ok(number as i64),
        _ => Err(expected("a whole number", node, "write it like 3")),
    }
}

pub fn positive_integer(node: &Node) -> Result<i64, Diagnostic> {
    let error = || Diagnostic::error("this must be 1 or more").at(&node.span).hint("raise it");
    Some(integer(node)?).filter(|number| *number > 0).ok_or_else(error)
}

/// `min` and `max`, in order.
pub fn bounds(node: &Node) -> Result<(Value, Value), Diagnostic> {
    let (low, high) = (required(node, "min")?, required(node, "max")?);
    let (min, max) = (number(low)?, number(high)?);
    if size(&min) > size(&max) {
        return Err(Diagnostic::error("`min` is above `max`")
            .at(&low.span)
            .label(&high.span, "`max`")
            .hint("swap them"));
    }
    Ok((min, max))
}

/// A number that a logarithm is taken of, or that scales something.
pub fn positive(node: &Node) -> Result<Value, Diagnostic> {
    let error = || Diagnostic::error("this must be above 0").at(&node.span).hint("give a value, not an exponent");
    Some(number(node)?).filter(|number| size(number) > 0.0).ok_or_else(error)
}

/// A misspelt key would otherwise silently take its default.
pub fn only_keys(node: &Node, known: &[&str]) -> Result<(), Diagnostic> {
    match table(node)?.iter().find(|(key, _)| !known.contains(&key.as_str())) {
        None => Ok(()),
        Some((key, value)) => Err(Diagnostic::error(format!("`{key}` has no meaning here"))
            .at(&value.key)
            .hint(did_you_mean(key, known.iter().copied()))),
    }
}

pub fn unknown_word<'a>(node: &Node, what: &str, known: impl IntoIterator<Item = &'a str>) -> Diagnostic {
    let written = node.as_str().unwrap_or(node.span.text());
    Diagnostic::error(format!("`{written}` is not {what}")).at(&node.span).hint(did_you_mean(written, known))
}

pub fn left_out(key: &str, node: &Node) -> Diagnostic {
    Diagnostic::warning(format!("`{key}` is not carried over")).at(&node.key)
}
