//! Spells keys and values for a sweep file, so that text is read back as the same text.

use itertools::Itertools;

use crate::model::value::{Value, text};

const WIDTH: usize = 100;

/// Without quotes, these keys are mistaken for top-level keys that were typed below a table's header.
const USUALLY_MISPLACED: [&str; 3] = ["node_fraction", "max_parallel", "where"];

/// An expression does not read these words as names.
const KEYWORDS: [&str; 10] = ["and", "or", "not", "in", "is", "if", "else", "none", "true", "false"];

fn double_quoted(text: &str) -> String {
    let mut out = String::new();
    text::write_escaped(&mut out, text);
    out
}

/// Returns `text` in single quotes if it has nothing to escape. Then it means the same in TOML and in an expression.
fn single_quoted(text: &str) -> Option<String> {
    let is_plain = |c: char| !c.is_control() && !"'\\\u{2028}\u{2029}\u{feff}".contains(c);
    text.chars().all(is_plain).then(|| format!("'{text}'"))
}

/// Spells a TOML string. It uses double quotes, unless single ones avoid escaping.
pub fn string(text: &str) -> String {
    if text.contains('"')
        && let Some(quoted) = single_quoted(text)
    {
        return quoted;
    }
    double_quoted(text)
}

/// Spells one key, in which a dot is a character like any other.
pub fn name(name: &str) -> String {
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    if is_bare { name.to_owned() } else { string(name) }
}

/// Spells a dotted key, in which each dot starts a nested table.
pub fn path(dotted: &str) -> String {
    let part = |(depth, part): (usize, &str)| {
        if depth == 0 && USUALLY_MISPLACED.contains(&part) { string(part) } else { name(part) }
    };
    dotted.split('.').enumerate().map(part).join(".")
}

/// Spells the expression that reads a dotted key from a run's config.
pub fn reference(dotted: &str) -> String {
    let is_name = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && !KEYWORDS.contains(&part.to_lowercase().as_str())
    };
    if dotted.split('.').all(is_name) {
        return dotted.to_owned();
    }
    format!("config[{}]", dotted.split('.').map(|part| expression(&part.into())).join("]["))
}

/// Escapes text for a key that accepts a template, so that it stays literal.
pub fn escape_template(text: &str) -> String {
    text.replace("{{", "{{ '{{' }}")
}

pub fn comment(text: &str) -> String {
    let line = |line: &str| format!("# {}", line.replace(char::is_control, " ")).trim_end().to_owned() + "\n";
    text.trim().lines().map(line).collect()
}

fn scalar(value: &Value) -> String {
    text::plain(value).replace(".0e", "e")
}

/// Spells a value as TOML. Returns `None` if it holds a null, which TOML lacks.
pub fn toml(value: &Value) -> Option<String> {
    Some(match value {
        Value::Null => return None,
        Value::Str(text) => string(text),
        Value::List(items) => format!("[{}]", items.iter().map(toml).collect::<Option<Vec<_>>>()?.join(", ")),
        Value::Table(table) if table.is_empty() => "{}".to_owned(),
        Value::Table(table) => {
            let entries = table.iter().map(|(key, value)| Some(format!("{} = {}", name(key), toml(value)?)));
            format!("{{ {} }}", entries.collect::<Option<Vec<_>>>()?.join(", "))
        }
        _ => scalar(value),
    })
}

/// Spells the list that follows `key`, on several lines if it is long. The items are spelled already.
pub fn list_after(key: &str, items: &[String]) -> String {
    let on_one_line = format!("[{}]", items.join(", "));
    if key.len() + on_one_line.len() <= WIDTH {
        return on_one_line;
    }
    let mut lines: Vec<String> = Vec::new();
    for item in items {
        match lines.last_mut() {
            Some(line) if line.len() + item.len() < WIDTH => line.extend([" ", item, ","]),
            _ => lines.push(format!("    {item},")),
        }
    }
    format!("[\n{}\n]", lines.join("\n"))
}

/// Spells a value as an expression, which unlike TOML can hold a null.
pub fn expression(value: &Value) -> String {
    let quoted = |text: &str| single_quoted(text).unwrap_or_else(|| double_quoted(text));
    match value {
        Value::Null => "none".to_owned(),
        Value::Float(number) if !number.is_finite() => format!("'{}' | float", scalar(value)),
        Value::Str(text) => quoted(text),
        Value::List(items) => format!("[{}]", items.iter().map(expression).join(", ")),
        Value::Table(table) => {
            let mut entries = table.iter().map(|(key, value)| format!("{}: {}", quoted(key), expression(value)));
            format!("{{ {} }}", entries.join(", "))
        }
        _ => scalar(value),
    }
}

pub fn call(function: &str, arguments: &[&Value], step: Option<&Value>) -> String {
    let step = step.map(|step| format!("step={}", expression(step)));
    format!("{function}({})", arguments.iter().copied().map(expression).chain(step).join(", "))
}
