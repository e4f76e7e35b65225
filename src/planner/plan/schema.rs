//! Validates every resolved config against the user's JSON Schema.

use super::placed::Plan;
use crate::model::error::{Diagnostic, Diagnostics};
use crate::model::value::{KeyPath, Value};
use crate::planner::expand::describe;

pub fn check(plan: &Plan, diagnostics: &mut Diagnostics) {
    let Some(document) = &plan.spec.schema else { return };
    let path_of = |pointer: &str| {
        let segments = pointer.split('/').skip(1).map(|segment| segment.replace("~1", "/").replace("~0", "~"));
        KeyPath::from(&segments.collect::<Vec<_>>()[..])
    };
    // A schema may be a stranger's file too, so it must not reach the network or other files.
    let validator = match jsonschema::options().offline().build(&to_json(&document.to_value())) {
        Ok(validator) => validator,
        Err(error) => {
            let span = &document.toward(&path_of(error.instance_path().as_str())).0.span;
            let error = Diagnostic::error(format!("this schema cannot be used: {error}")).at(span);
            return diagnostics.push(error.hint("it must be a JSON Schema whose every $ref points inside the file"));
        }
    };
    let mut failures = 0;
    for placed in &plan.runs {
        let (variant, config) = (plan.variant_of(placed), to_json(&Value::Table(placed.run.config.clone())));
        for error in validator.iter_errors(&config).take(20) {
            let mut path = path_of(error.instance_path().as_str());
            let subject = if path.segments().is_empty() { "the config".to_owned() } else { format!("`{path}`") };
            if let jsonschema::error::ValidationErrorKind::AdditionalProperties { unexpected } = error.kind() {
                path = unexpected.first().map_or(path.clone(), |key| path.child(key));
            }
            let why: String = error.to_string().chars().take(300).collect();
            diagnostics.push(
                Diagnostic::error(format!("{subject} does not satisfy the schema: {why}"))
                    .at(plan.spec.origin(variant, &path))
                    .label(&document.toward(&path_of(error.schema_path().as_str())).0.key, "required by this")
                    .maybe_hint(describe(variant, &placed.run.config))
                    .hint("change the value, or drop such runs with `where`"),
            );
            failures += 1;
        }
        if failures > 1000 {
            return;
        }
    }
}

/// JSON has no infinity, so the largest float stands in for it; NaN is no number, and is checked as a string.
fn to_json(value: &Value) -> serde_json::Value {
    match value {
        Value::Float(number) if number.is_nan() => "nan".into(),
        Value::Float(number) => number.clamp(f64::MIN, f64::MAX).into(),
        Value::List(items) => items.iter().map(to_json).collect(),
        Value::Table(table) => table.iter().map(|(key, value)| (key, to_json(value))).collect(),
        scalar => serde_json::json!(scalar),
    }
}
