//! The `sweep` command as users meet it. These tests need no cluster.

mod arguments;
mod import;
#[path = "../support/mod.rs"]
mod support;
