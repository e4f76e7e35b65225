//! Compression for what travels with a launch, such as its recipe in an annotation or a variable.

use std::io::{Read, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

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

/// Compresses reproducibly: no file name and no time is stored.
pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(4));
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("writing to memory cannot fail")
}
