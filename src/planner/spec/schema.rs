//! The sweep file's JSON Schema, for editors.

use super::file::File;

/// Returns the schema in draft 7, which editors support best.
pub fn json_schema() -> serde_json::Value {
    let mut schema =
        schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<File>().to_value();
    drop_nulls(&mut schema);
    schema
}

/// An optional key comes out as "this, or null", but TOML has no null to offer.
fn drop_nulls(schema: &mut serde_json::Value) {
    use serde_json::{Value, json};
    match schema {
        Value::Array(items) => {
            items.retain(|item| !item.is_null() && item != "null" && *item != json!({ "type": "null" }));
            items.iter_mut().for_each(drop_nulls);
        }
        Value::Object(entries) => entries.values_mut().for_each(drop_nulls),
        _ => {}
    }
}
