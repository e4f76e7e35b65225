//! Manifests as text for `kubectl create -f`.

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::manifest::Manifest;
use crate::model::error::{Diagnostic, Result};

pub fn write_documents(manifests: &[Manifest], as_json: bool, write: &mut dyn FnMut(&str) -> Result<()>) -> Result<()> {
    if as_json {
        write("{\"apiVersion\":\"v1\",\"kind\":\"List\",\"items\":[")?;
        for (position, manifest) in manifests.iter().enumerate() {
            write(if position == 0 { "\n" } else { ",\n" })?;
            write(&manifest.json)?;
        }
        return write("\n]}\n");
    }
    // Folded lines are hard to search, and to compare with what was meant.
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX, min_fold_chars: usize::MAX };
    for manifest in manifests {
        let failed = |error: &dyn std::fmt::Display| {
            Diagnostic::error(format!("cannot write `{}` as YAML: {error}", manifest.name))
        };
        let object: Value = serde_json::from_str(&manifest.json).map_err(|error| failed(&error))?;
        write("---\n")?;
        write(
            &serde_saphyr::to_string_with_options(&Compact(&object), options.clone())
                .map_err(|error| failed(&error))?,
        )?;
    }
    Ok(())
}

/// Writes a list of numbers on one line.
struct Compact<'a>(&'a Value);

impl Serialize for Compact<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Array(items) if items.iter().all(Value::is_number) => {
                serde_saphyr::FlowSeq(items).serialize(serializer)
            }
            Value::Array(items) => serializer.collect_seq(items.iter().map(Compact)),
            Value::Object(entries) => serializer.collect_map(entries.iter().map(|(key, value)| (key, Compact(value)))),
            scalar => scalar.serialize(serializer),
        }
    }
}
