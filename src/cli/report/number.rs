//! Writes a metric's value as JSON, for the table and the curves alike.

use serde_json::Value as Json;

use crate::model::value::{Value, text};

/// Converts a float to JSON. JSON has no NaN or infinity, so those become strings.
pub fn number(value: f64) -> Json {
    if value.is_finite() { value.into() } else { text::plain(&Value::Float(value)).into() }
}
