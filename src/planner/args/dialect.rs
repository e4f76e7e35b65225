//! The `flags`, `pairs`, `absl` and `tyro` styles all write names and values. A dialect holds their differences.

use super::literal::{Refusal, Syntax};
use super::select::Lists;

/// The ways in which the parsers that take a name and a value differ.
pub struct Dialect {
    /// The text before each name, such as `--`.
    pub name_start: &'static str,
    /// Turns the name that starts at the given offset into the flag that means false.
    pub negate: fn(&mut String, usize),
    /// Quotes the item of a comma-separated list that starts at the given offset.
    pub quote_item: fn(&mut String, usize) -> Result<(), Refusal>,
    pub lists: Lists,
    /// The syntax of every value, if the parser has one.
    pub syntax: Option<&'static Syntax>,
    /// Whether the parser treats `_` and `-` in a name as the same.
    pub folds_dashes: bool,
    /// Whether the parser drops a value that is exactly `--`.
    pub drops_double_dash: bool,
}

/// The dialect of argparse and click, which the others start from.
pub const FLAGS: Dialect = Dialect {
    name_start: "--",
    negate: |out, start| out.insert_str(start, "no-"),
    quote_item: |out, start| match &out[start..] {
        "" => Err(("an empty item would be lost between commas", USE_A_LITERAL)),
        item if item.contains(',') => Err(("an item holds a comma", USE_A_LITERAL)),
        _ => Ok(()),
    },
    lists: Lists::Whole,
    syntax: None,
    folds_dashes: false,
    drops_double_dash: true,
};

pub const USE_A_LITERAL: &str = "set list = \"json\" or \"python\" if the program reads that, or use args = \"json\"";
