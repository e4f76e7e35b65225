//! The `sweep` command as users meet it. These tests need no cluster.

#[path = "../support/mod.rs"]
mod support;
mod arguments;
