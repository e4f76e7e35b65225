//! Describes the swept keys. Each distinct value is written once, as text, since JavaScript would round large integers.

use std::cmp::Ordering;

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::{Value as Json, json};

use crate::analysis::results::{Results, is_drawn};
use crate::model::value::Value;
use crate::model::value::text::cell;
use crate::planner::plan::Plan;
use crate::planner::spec::parents_name;

/// A swept key, with each run's value.
pub struct Key {
    pub name: String,
    pub is_drawn: bool,
    pub is_derived: bool,
    /// Its distinct values in order, each with its text.
    levels: Vec<(String, Option<Value>)>,
    /// Each run's position in `levels`.
    of: Vec<usize>,
}

/// Returns each swept key. The rows must be in run order. The override counts as a key too, since overrides may
/// differ in nothing but `env` or `command`.
pub fn swept(results: &Results, plan: &Plan) -> Vec<Key> {
    let (rows, variants) = (&results.rows, &plan.spec.variants);
    let mut keys = Vec::new();
    for path in &results.keys {
        keys.push(Key {
            is_drawn: is_drawn(plan, path),
            is_derived: variants.iter().all(|variant| variant.derived.iter().any(|derived| derived.path == *path))
                || (results.is_stage && *path == parents_name()),
            ..Key::new(&path.to_string(), rows.iter().map(|row| row.config.at(path)))
        });
    }
    if !rows.iter().map(|row| &row.variant).all_equal() {
        let names = rows.iter().map(|row| row.variant.as_deref().map(Value::from)).collect_vec();
        keys.push(Key::new("run.override", names.iter().map(Option::as_ref)));
    }
    keys
}

impl Key {
    fn new<'a>(name: &str, values: impl Iterator<Item = Option<&'a Value>>) -> Self {
        let mut distinct = IndexMap::new();
        let distinct_index_of_run = values.map(|value| distinct.insert_full(cell(value), value).0).collect_vec();
        let levels =
            distinct.iter().enumerate().sorted_by(|(_, (_, one)), (_, (_, other))| order(**one, **other)).collect_vec();
        let mut positions = vec![0; levels.len()];
        for (position, (distinct_index, _)) in levels.iter().enumerate() {
            positions[*distinct_index] = position;
        }
        Self {
            name: name.to_owned(),
            is_drawn: false,
            is_derived: false,
            levels: levels.into_iter().map(|(_, (text, value))| (text.clone(), value.cloned())).collect(),
            of: distinct_index_of_run.iter().map(|&distinct_index| positions[distinct_index]).collect(),
        }
    }

    pub fn value_of(&self, run: usize) -> Option<&Value> {
        self.levels[self.of[run]].1.as_ref()
    }

    pub fn describe(&self) -> Json {
        let level = |text: &str, value: Option<&Value>| match value.map(finite) {
            None => json!({ "text": text, "unset": true }),
            Some(None) => json!({ "text": text }),
            Some(Some(number)) => json!({ "text": text, "number": number }),
        };
        json!({
            "name": self.name,
            "levels": self.levels.iter().map(|(text, value)| level(text, value.as_ref())).collect_vec(),
            "of": self.of,
            "isDrawn": self.is_drawn,
        })
    }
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
        let key = Key::new("x", large.iter().chain(&others).map(Option::as_ref)).describe();
        let texts = key["levels"].as_array().unwrap().iter().map(|level| level["text"].as_str().unwrap());
        assert_eq!(texts.collect_vec(), ["0.5", "9007199254740992", "9007199254740993", "small", "\"1\"", "-"]);
        assert_eq!(key["of"], json!([2, 1, 5, 3, 4, 0, 3]));
    }
}
