//! Decides what an unquoted YAML scalar means. YAML 1.1 and 1.2 disagree, so this reads what the authors of ML configs
//! mean, and warns wherever that is in doubt.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::error::{Diagnostic, Diagnostics, Span};
use crate::model::value::Value;
use crate::planner::document::errors::{finite_float, integer_too_large, look_alike_hint};

pub fn resolve(
    text: &str,
    is_unquoted: bool,
    tag: Option<&str>,
    span: &Span,
    diagnostics: &mut Diagnostics,
) -> Result<Value, Diagnostic> {
    match (tag, is_unquoted) {
        (Some("str"), _) | (None, false) => Ok(text.into()),
        (None, true) => resolve_untagged(text, span, diagnostics),
        (Some(tag), _) => match (tag, resolve_untagged(text, span, &mut Diagnostics::default())?) {
            ("float", Value::Int(number)) => Ok(Value::Float(number as f64)),
            ("float", value @ Value::Float(_))
            | ("int", value @ Value::Int(_))
            | ("bool", value @ Value::Bool(_))
            | ("null", value @ Value::Null) => Ok(value),
            _ => Err(Diagnostic::error(format!("this is not a `!!{tag}`")).at(span).hint("remove the tag")),
        },
    }
}

fn resolve_untagged(text: &str, span: &Span, diagnostics: &mut Diagnostics) -> Result<Value, Diagnostic> {
    refuse_look_alikes(text, span)?;
    let mut warn_of_reading = |reading: &str, hint: &str| {
        diagnostics.push(Diagnostic::warning(format!("`{text}` is read as {reading}")).at(span).hint(hint));
    };
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" => Value::Bool(true),
        "false" | "False" | "FALSE" => Value::Bool(false),
        "yes" | "Yes" | "YES" | "on" | "On" | "ON" => {
            warn_of_reading("true, as PyYAML reads it", "write `true`, or quote it to keep the word");
            Value::Bool(true)
        }
        "no" | "No" | "NO" | "off" | "Off" | "OFF" => {
            warn_of_reading("false, as PyYAML reads it", "write `false`, or quote it to keep the word");
            Value::Bool(false)
        }
        ".inf" | "+.inf" | ".Inf" | "+.Inf" | ".INF" | "+.INF" => Value::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => Value::Float(f64::NEG_INFINITY),
        ".nan" | ".NaN" | ".NAN" => Value::Float(f64::NAN),
        _ if is_base_sixty(text) => {
            warn_of_reading("text; PyYAML would read a number in base 60", "quote it, or write the number");
            text.into()
        }
        _ => return number(text, span).unwrap_or_else(|| Ok(text.into())),
    })
}

/// Warns of a key that stays text here, while to PyYAML it is a number with a leading zero or in base 60, or a date.
pub fn warn_of_key_read_as_text(name: &str, key: &Span, diagnostics: &mut Diagnostics) {
    static TYPED: LazyLock<Regex> = LazyLock::new(|| {
        let date = r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[Tt ] *[0-9]+:.*)?";
        Regex::new(&format!(r"^(?:[-+]?0(?:[0-7_]+|[0-9_]+\.[0-9_]*)|{date})$")).expect("it is valid")
    });
    if is_base_sixty(name) || name.starts_with(|c: char| c.is_ascii_digit() || "-+".contains(c)) && TYPED.is_match(name)
    {
        let warning =
            Diagnostic::warning(format!("the key `{name}` is read as text; PyYAML would read a number or a date"));
        diagnostics.push(warning.at(key).hint("quote it, or write a plain number"));
    }
}

/// Returns whether YAML 1.1 reads `text` as a number in base 60, such as `1:30`.
fn is_base_sixty(text: &str) -> bool {
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    text.split_once(':').is_some_and(|(first, rest)| {
        is_digits(first)
            && !first.starts_with('0')
            && rest.split(':').all(|part| is_digits(part) && part.len() <= 2 && part < "6")
    })
}

/// Returns `None` if `text` does not look like a number, and an error if it is a number that cannot be used.
fn number(text: &str, span: &Span) -> Option<Result<Value, Diagnostic>> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') || unsigned.starts_with("._") {
        return None;
    }
    let sign = if text.starts_with('-') { "-" } else { "" };
    let unsigned = unsigned.replace('_', "");
    let (digits, radix) = match unsigned.split_at_checked(2) {
        Some(("0x", digits)) => (digits, 16),
        Some(("0o", digits)) => (digits, 8),
        Some(("0b", digits)) => (digits, 2),
        _ => (unsigned.as_str(), 10),
    };
    if digits.is_empty() || !digits.chars().all(|c| c.is_digit(radix)) {
        return unsigned.parse::<f64>().is_ok().then(|| finite_float(&format!("{sign}{unsigned}"), span));
    }
    if radix == 10 && digits.len() > 1 && digits.starts_with('0') {
        return Some(Err(Diagnostic::error("YAML readers disagree about a number with a leading zero")
            .at(span)
            .hint(format!("write \"{text}\" for text, drop the zeros for decimal, or start with 0o for octal"))));
    }
    Some(i64::from_str_radix(&format!("{sign}{digits}"), radix).map(Value::Int).map_err(|_| integer_too_large(span)))
}

/// Refuses pasted punctuation, such as curly quotes. It is valid YAML, so it would silently become part of a key or a
/// string.
pub fn refuse_look_alikes(text: &str, span: &Span) -> Result<(), Diagnostic> {
    const INVISIBLE: [char; 6] = ['\u{a0}', '\u{202f}', '\u{3000}', '\u{200b}', '\u{feff}', '\u{2060}'];
    let has_curly_quotes = text.starts_with(['“', '„', '‘']) && text.ends_with(['”', '“', '’']);
    let has_invisible_padding =
        text.trim_start_matches('-').starts_with(INVISIBLE) || text.ends_with(INVISIBLE) || text.contains(":\u{a0}");
    let has_typographic_minus = text.strip_prefix(['−', '–']).is_some_and(|rest| rest.parse::<f64>().is_ok());
    if !(has_curly_quotes || has_invisible_padding || has_typographic_minus) {
        return Ok(());
    }
    Err(Diagnostic::error("this holds a character that only looks like YAML's punctuation")
        .at(span)
        .maybe_hint(look_alike_hint(span))
        .hint("if it is meant, put the text in straight quotes"))
}
