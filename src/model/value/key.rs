//! Keys that are not text. YAML has them, as in `class_weight: {0: 1.0, 1: 5.0}`.
//!
//! A table keeps every key as the text that was written, so paths and run ids do not depend on its type.

use super::tree::Value;

/// Returns the number, boolean or null that a key stands for when it has no quotes, if it stands for one.
pub fn typed_key(name: &str) -> Option<Value> {
    match name {
        "~" | "null" | "Null" | "NULL" => return Some(Value::Null),
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => return Some(Value::Bool(true)),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => return Some(Value::Bool(false)),
        ".nan" | ".NaN" | ".NAN" => return Some(Value::Float(f64::NAN)),
        ".inf" | "+.inf" | ".Inf" | "+.Inf" | ".INF" | "+.INF" => return Some(Value::Float(f64::INFINITY)),
        "-.inf" | "-.Inf" | "-.INF" => return Some(Value::Float(f64::NEG_INFINITY)),
        _ => {}
    }
    let unsigned = name.strip_prefix(['-', '+']).unwrap_or(name);
    // Readers disagree about a leading zero, and whoever writes `007` as a key means a name.
    let has_leading_zero =
        unsigned.strip_prefix('0').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') || has_leading_zero {
        return None;
    }
    let digits = name.replace('_', "");
    match [("0x", 16), ("0b", 2)].into_iter().find(|(prefix, _)| unsigned.starts_with(prefix)) {
        Some((prefix, radix)) => i64::from_str_radix(&digits.replacen(prefix, "", 1), radix).ok().map(Value::Int),
        None if digits.contains(['.', 'e', 'E']) => digits.parse().ok().map(Value::Float),
        None => digits.parse().ok().map(Value::Int),
    }
}
