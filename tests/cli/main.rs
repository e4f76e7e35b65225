//! The `sweep` command as users meet it. These tests need no cluster.

mod architecture;
mod arguments;
mod code;
mod import;
mod kubeconfig;
mod manifests;
mod plan_table;
#[path = "../support/mod.rs"]
mod support;
