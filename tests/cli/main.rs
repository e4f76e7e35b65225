//! The `sweep` command as users meet it. These tests need no cluster.

mod arguments;
#[path = "../support/mod.rs"]
mod support;
