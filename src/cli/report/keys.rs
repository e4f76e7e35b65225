//! Describes the swept keys. Each distinct value is written once, as text, since JavaScript would round large integers.

use std::cmp::Ordering;

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::{Value as Json, json};

use crate::analysis::results::Results;
use crate::model::value::Value;
use crate::model::value::text::cell;
use crate::planner::plan::Plan;

/// Describes each swept key. The rows must be in run order. The override counts as a key too, since overrides may
/// differ in nothing but `env` or `command`.
pub fn describe(results: &Results, plan: &Plan) -> Vec<Json> {
    let rows = &results.rows;
    let mut keys = Vec::new();
    for path in &results.keys {
        let mut key = describe_key(&path.to_string(), rows.iter().map(|row| row.config.at(path)));
        let mut draws = plan.spec.variants.iter().flat_map(|variant| &variant.random);
        key["isDrawn"] = draws.any(|drawn| drawn.path == *path).into();
        keys.push(key);
    }
    if !rows.iter().map(|row| &row.variant).all_equal() {
        let names = rows.iter().map(|row| row.variant.as_deref().map(Value::from)).collect_vec();
        keys.push(describe_key("run.override", names.iter().map(Option::as_ref)));
    }
    keys
}

/// Describes one key. `levels` lists its distinct values in order, and `of` gives each run's position in that list.
fn describe_key<'a>(name: &str, values: impl Iterator<Item = Option<&'a Value>>) -> Json {
    let mut distinct = IndexMap::new();
    let distinct_index_of_run = values.map(|value| distinct.insert_full(cell(value), value).0).collect_vec();
    let levels =
        distinct.iter().enumerate().sorted_by(|(_, (_, one)), (_, (_, other))| order(**one, **other)).collect_vec();
    let mut positions = vec![0; levels.len()];
    for (position, (distinct_index, _)) in levels.iter().enumerate() {
        positions[*distinct_index] = position;
    }
    let level = |text: &str, value: Option<&Value>| match value.map(finite) {
        None => json!({ "text": text, "unset": true }),
        Some(None) => json!({ "text": text }),
        Some(Some(number)) => json!({ "text": text, "number": number }),
    };
    json!({
        "name": name,
        "levels": levels.iter().map(|(_, (text, value))| level(text, **value)).collect_vec(),
        "of": distinct_index_of_run.iter().map(|&distinct_index| positions[distinct_index]).collect_vec(),
    })
}

fn finite(value: &Value) -> Option<f64> {
    value.as_number().filter(|number| number.is_finite())
}

/// Sorts numbers by size, then the other values, and missing ones last. Apart from booleans, the other values keep the
/// order of the file, so that `small`, `medium` and `large` stay in line.
fn order(one: Option<&Value>, other: Option<&Value>) -> Ordering {
    let sort_key = |value: Option<&Value>| match value {
        // Floats are too coarse to order large integers.
        Some(&Value::Int(whole)) => (0, whole as f64, whole),
        Some(&Value::Float(number)) if !number.is_nan() => (0, number, number as i64),
        Some(&Value::Bool(flag)) => (1, 0.0, flag.into()),
        Some(_) => (2, 0.0, 0),
        None => (3, 0.0, 0),
    };
    let (one, other) = (sort_key(one), sort_key(other));
    one.0.cmp(&other.0).then(one.1.total_cmp(&other.1)).then(one.2.cmp(&other.2))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_are_in_order_and_exact() {
        let large = [1, 0].map(|more| Some(Value::Int((1 << 53) + more)));
        let others = [None, Some("small".into()), Some("1".into()), Some(Value::Float(0.5)), Some("small".into())];
        let key = describe_key("x", large.iter().chain(&others).map(Option::as_ref));
        let texts = key["levels"].as_array().unwrap().iter().map(|level| level["text"].as_str().unwrap());
        assert_eq!(texts.collect_vec(), ["0.5", "9007199254740992", "9007199254740993", "small", "\"1\"", "-"]);
        assert_eq!(key["of"], json!([2, 1, 5, 3, 4, 0, 3]));
    }
}
