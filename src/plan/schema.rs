//! Holds every resolved config against the user's JSON Schema.

use super::Plan;
use crate::error::{Diagnostic, Diagnostics};
use crate::expand::describe;
use crate::value::KeyPath;

pub fn check(plan: &Plan, diagnostics: &mut Diagnostics) {
    let Some(document) = &plan.spec.schema else { return };
    let path_of = |pointer: &str| {
        let segments = pointer.split('/').skip(1).map(|segment| segment.replace("~1", "/").replace("~0", "~"));
        KeyPath::from(&segments.collect::<Vec<_>>()[..])
    };
    // A schema is a stranger's file too: it must not reach the network or other files.
    let validator = match jsonschema::options().offline().build(&serde_json::json!(document.to_value())) {
        Ok(validator) => validator,
        Err(error) => {
            let place = &document.toward(&path_of(error.instance_path().as_str())).0.span;
            let error = Diagnostic::error(format!("this schema cannot be used: {error}")).at(place);
            return diagnostics.push(error.hint("it must be a JSON Schema whose every $ref points inside the file"));
        }
    };
    let mut failures = 0;
    for placed in &plan.runs {
        let (variant, config) = (plan.variant_of(placed), serde_json::json!(*placed.run.config));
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
