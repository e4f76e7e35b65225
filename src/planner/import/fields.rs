//! Reads typed fields from another tool's YAML, with errors that point into that file.

use crate::model::error::{Diagnostic, Diagnostics, did_you_mean};
use crate::model::value::{Value, text};
use crate::planner::document::{Content, Entries, Node};

fn expected(what: &str, node: &Node, hint: &str) -> Diagnostic {
    Diagnostic::error(format!("expected {what}, found {}", node.kind())).at(&node.span).hint(hint)
}

/// Returns the value of `key`, unless it is missing or null.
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

/// Returns the entries of a table that are not null. Anything but a table is reported, and has none.
pub fn non_null_entries<'a>(node: &'a Node, diagnostics: &mut Diagnostics) -> Vec<(&'a str, &'a Node)> {
    let entries = diagnostics.keep(table(node)).into_iter().flatten();
    entries.filter_map(|(key, _)| Some((key.as_str(), optional(node, key)?))).collect()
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

/// Reads a scalar as text. A float keeps the digits that were typed.
pub fn string(node: &Node) -> Result<String, Diagnostic> {
    match node.scalar() {
        None | Some(Value::Null) => Err(expected("text", node, "give one value, in quotes")),
        Some(Value::Float(_)) if node.span.text().parse::<f64>().is_ok() => Ok(node.span.text().to_owned()),
        Some(value) => Ok(text::plain(value)),
    }
}

/// Reads an integer or a finite float. Tools have taught people to quote `"1e-4"`, so a quoted number counts too.
pub fn number(node: &Node) -> Result<Value, Diagnostic> {
    let value = match node.as_str() {
        Some(text) => text.parse().map(Value::Int).or(text.parse().map(Value::Float)).ok(),
        None => node.scalar().cloned(),
    };
    match value {
        Some(value) if value.as_number().is_some_and(f64::is_finite) => Ok(value),
        _ => Err(expected("a finite number", node, "write it like 3, 0.5 or 1e-4")),
    }
}

/// Returns a number as a float. Any other value gives 0.
pub fn as_float(number: &Value) -> f64 {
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
    let number = integer(node)?;
    if number <= 0 {
        return Err(Diagnostic::error("this must be 1 or more").at(&node.span).hint("raise it"));
    }
    Ok(number)
}

pub fn boolean(node: &Node) -> Result<bool, Diagnostic> {
    match node.scalar() {
        Some(Value::Bool(value)) => Ok(*value),
        _ => Err(expected("true or false", node, "write one of them, without quotes")),
    }
}

/// Reads the boolean at `key`, which is false unless given.
pub fn flag(node: &Node, key: &str) -> Result<bool, Diagnostic> {
    optional(node, key).map_or(Ok(false), boolean)
}

/// Reads `minimize` or `maximize`, and returns a sweep file's word for it.
pub fn goal(node: &Node) -> Result<&'static str, Diagnostic> {
    match node.as_str() {
        Some("minimize") => Ok("min"),
        Some("maximize") => Ok("max"),
        _ => Err(unknown_choice(node, "a goal", ["minimize", "maximize"])),
    }
}

/// Reads `min` and `max`, and checks that they are in order.
pub fn bounds(node: &Node) -> Result<(Value, Value), Diagnostic> {
    let (low, high) = (required(node, "min")?, required(node, "max")?);
    let (min, max) = (number(low)?, number(high)?);
    if as_float(&min) > as_float(&max) {
        return Err(Diagnostic::error("`min` is above `max`")
            .at(&low.span)
            .label(&high.span, "`max`")
            .hint("swap them"));
    }
    Ok((min, max))
}

/// Reads a number that must be above 0, because it is a scale or its logarithm is taken.
pub fn positive(node: &Node) -> Result<Value, Diagnostic> {
    let number = number(node)?;
    if as_float(&number) <= 0.0 {
        return Err(Diagnostic::error("this must be above 0").at(&node.span).hint("give a value, not an exponent"));
    }
    Ok(number)
}

/// Fails on a key that is not `known`. Otherwise a misspelt key would silently take its default.
pub fn check_keys(node: &Node, known: &[&str]) -> Result<(), Diagnostic> {
    match table(node)?.iter().find(|(key, _)| !known.contains(&key.as_str())) {
        None => Ok(()),
        Some((key, value)) => Err(Diagnostic::error(format!("`{key}` has no meaning here"))
            .at(&value.key)
            .hint(did_you_mean(key, known.iter().copied()))),
    }
}

/// Returns the error for a value that is none of the `known` choices. `what` names them, as in "a method".
pub fn unknown_choice<'a>(node: &Node, what: &str, known: impl IntoIterator<Item = &'a str>) -> Diagnostic {
    let written = node.as_str().unwrap_or(node.span.text());
    Diagnostic::error(format!("`{written}` is not {what}")).at(&node.span).hint(did_you_mean(written, known))
}

/// Returns the warning that `key` has no counterpart in the sweep file.
pub fn left_out(key: &str, node: &Node) -> Diagnostic {
    Diagnostic::warning(format!("`{key}` is not carried over")).at(&node.key)
}
