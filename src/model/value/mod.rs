//! Config values: the tree, paths into it, and its text and hashed forms.

mod canonical;
mod glob;
mod key;
mod label;
mod path;
pub mod text;
mod tree;
pub mod url;

pub use canonical::{hex, write_canonical, write_canonical_table};
pub use glob::KeyGlobs;
pub use key::typed_key;
pub use label::{is_dns_label, is_label_word};
pub use path::{KeyPath, PathError};
pub use tree::{Table, Value};
