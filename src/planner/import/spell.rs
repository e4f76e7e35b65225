//! Keys and values as a sweep file spells them, so that text stays text.

use itertools::Itertools;

use crate::model::value::{Value, text};

/// Unquoted, these are taken for top-level keys that were typed below a header.
const USUALLY_MISPLACED: [&str; 3] = ["node_fraction", "max_parallel", "where"];

fn double_quoted(text: &str) -> String {
    let mut out = String::new();
    text::write_escaped(&mut out, text);
    out
}

/// Single quotes mean the same in TOML and in expressions as long as there is nothing to escape.
fn single_quoted(text: &str) -> Option<String> {
    let is_plain = |c: char| !c.is_control() && !"'\\\u{2028}\u{2029}\u{feff}".contains(c);
    text.chars().all(is_plain).then(|| format!("'{text}'"))
}

pub fn string(text: &str) -> String {
    single_quoted(text).filter(|_| text.contains('"')).unwrap_or_else(|| double_quoted(text))
}

/// One key, in which a dot is a character like any other.
pub fn name(name: &str) -> String {
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    if is_bare { name.to_owned() } else { string(name) }
}

pub fn path(dotted: &str) -> String {
    let part = |(depth, part): (usize, &str)| match depth == 0 && USUALLY_MISPLACED.contains(&part) {
        true => string(part),
        false => name(part),
    };
    dotted.split('.').enumerate().map(part).join(".")
}

/// Text for a place that takes a template.
pub fn untemplated(text: &str) -> String {
    text.replace("{{", "{{ '{{' }}")
}

pub fn comment(text: &str) -> String {
    let line = |line: &str| format!("# {}", line.replace(char::is_control, " ")).trim_end().to_owned() + "\n";
    text.trim().lines().map(line).collect()
}

fn scalar(value: &Value) -> String {
    text::plain(value).replace(".0e", "e")
}

/// `None` if it holds a null, which TOML lacks.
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
