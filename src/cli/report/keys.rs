//! The swept keys. Each distinct value is written once, as text, since JavaScript's numbers would round integers.

use std::cmp::Ordering;

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::{Value as Json, json};

use crate::analysis::results::Results;
use crate::model::value::Value;
use crate::model::value::text::cell;

/// The rows are in run order. Overrides count as a key, for they may differ in nothing but `env` or `command`.
pub fn describe(results: &Results) -> Vec<Json> {
    let rows = &results.rows;
    let mut keys = results
        .keys
        .iter()
        .map(|path| key(&path.to_string(), rows.iter().map(|row| row.config.at(path))))
        .collect_vec();
    if !rows.iter().map(|row| &row.variant).all_equal() {
        let names = rows.iter().map(|row| row.variant.as_deref().map(Value::from)).collect_vec();
        keys.push(key("run.override", names.iter().map(Option::as_ref)));
    }
    keys
}

/// Its `levels` in order, and for each run the position `of` its own.
fn key<'a>(name: &str, values: impl Iterator<Item = Option<&'a Value>>) -> Json {
    let mut found = IndexMap::new();
    let firsts = values.map(|value| found.insert_full(cell(value), value).0).collect_vec();
    let levels =
        found.iter().enumerate().sorted_by(|(_, (_, one)), (_, (_, other))| order(**one, **other)).collect_vec();
    let mut positions = vec![0; levels.len()];
    for (position, (first, _)) in levels.iter().enumerate() {
        positions[*first] = position;
    }
    let level = |text: &str, value: Option<&Value>| match value.map(finite) {
        None => json!({ "text": text, "unset": true }),
        Some(None) => json!({ "text": text }),
        Some(Some(number)) => json!({ "text": text, "number": number }),
    };
    json!({
        "name": name,
        "levels": levels.iter().map(|(_, (text, value))| level(text, **value)).collect_vec(),
        "of": firsts.iter().map(|&first| positions[first]).collect_vec(),
    })
}

fn finite(value: &Value) -> Option<f64> {
    value.as_number().filter(|number| number.is_finite())
}

/// Numbers by size, then the other values, and last none. The others keep the order in which the file has them,
/// which is how `small`, `medium` and `large` stay in line.
fn order(one: Option<&Value>, other: Option<&Value>) -> Ordering {
    let place = |value: Option<&Value>| match value {
        // Floats are too coarse to order large integers.
        Some(&Value::Int(whole)) => (0, whole as f64, whole),
        Some(&Value::Float(number)) if !number.is_nan() => (0, number, number as i64),
        Some(&Value::Bool(truth)) => (1, 0.0, truth.into()),
        Some(_) => (2, 0.0, 0),
        None => (3, 0.0, 0),
    };
    let (one, other) = (place(one), place(other));
    one.0.cmp(&other.0).then(one.1.total_cmp(&other.1)).then(one.2.cmp(&other.2))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_are_in_order_and_exact() {
        let large = [1, 0].map(|more| Some(Value::Int((1 << 53) + more)));
        let others = [None, Some("small".into()), Some("1".into()), Some(Value::Float(0.5)), Some("small".into())];
        let key = key("x", large.iter().chain(&others).map(Option::as_ref));
        let texts = key["levels"].as_array().unwrap().iter().map(|level| level["text"].as_str().unwrap());
        assert_eq!(texts.collect_vec(), ["0.5", "9007199254740992", "9007199254740993", "small", "\"1\"", "-"]);
        assert_eq!(key["of"], json!([2, 1, 5, 3, 4, 0, 3]));
    }
}
