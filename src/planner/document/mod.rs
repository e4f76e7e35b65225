//! Parses TOML, YAML and JSON into one kind of tree, in which every key and value knows where it was written.

mod errors;
mod json;
mod merge;
mod node;
mod toml;
mod yaml;

pub use errors::{insert_once, too_deep};
pub use json::parse_json;
pub use node::{Content, Entries, MAX_DEPTH, Node};
pub use toml::{parse_toml, parse_toml_value};
pub use yaml::{lost_quotes, parse_yaml};
