//! Manifests as text for `kubectl create -f`, and the recipe as text for an annotation.

use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::Manifest;
use crate::error::{Diagnostic, Result};
use crate::render::gzip;

pub fn write_documents(manifests: &[Manifest], as_json: bool, write: &mut dyn FnMut(&str) -> Result<()>) -> Result<()> {
    if as_json {
        write("{\"apiVersion\":\"v1\",\"kind\":\"List\",\"items\":[")?;
        for (position, manifest) in manifests.iter().enumerate() {
            write(if position == 0 { "\n" } else { ",\n" })?;
            write(&manifest.json)?;
        }
        return write("\n]}\n");
    }
    for manifest in manifests {
        let failed = |error: &dyn std::fmt::Display| {
            Diagnostic::error(format!("cannot write `{}` as YAML: {error}", manifest.name))
        };
        let object: serde_json::Value = serde_json::from_str(&manifest.json).map_err(|error| failed(&error))?;
        write("---\n")?;
        write(&serde_saphyr::to_string(&object).map_err(|error| failed(&error))?)?;
    }
    Ok(())
}

pub fn pack_recipe(recipe: &str) -> String {
    BASE64_STANDARD.encode(gzip(recipe.as_bytes()))
}

pub fn unpack_recipe(packed: &str) -> Option<String> {
    let mut recipe = String::new();
    flate2::read::GzDecoder::new(&BASE64_STANDARD.decode(packed).ok()?[..])
        .take(64 << 20)
        .read_to_string(&mut recipe)
        .ok()?;
    Some(recipe)
}
