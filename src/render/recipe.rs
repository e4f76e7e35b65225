//! The recipe as text for an annotation or a variable.

use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::gzip;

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
