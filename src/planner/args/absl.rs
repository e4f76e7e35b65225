//! The `absl` style writes flags, with `--nok` for false and a list as a row of CSV. With a prefix it also serves
//! ml_collections.

use super::dialect::{self, Dialect};
use super::literal::Refusal;

pub const DIALECT: Dialect = Dialect {
    negate: |out, start| out.insert_str(start, "no"),
    quote_item,
    drops_double_dash: false,
    ..dialect::FLAGS
};

fn quote_item(out: &mut String, start: usize) -> Result<(), Refusal> {
    let item = &out[start..];
    // Python's `strip` also removes the four separator control characters.
    if item.trim_matches(|c: char| c.is_whitespace() || ('\u{1c}'..='\u{1f}').contains(&c)) != item {
        return Err((
            "absl strips the spaces around a list's items",
            "declare it with DEFINE_multi_string and set list = \"repeat\", or use args = \"json\"",
        ));
    }
    if item.is_empty() || item.contains([',', '"', '\n', '\r']) {
        let quoted = format!("\"{}\"", item.replace('"', "\"\""));
        out.replace_range(start.., &quoted);
    }
    Ok(())
}
