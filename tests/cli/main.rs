//! The `sweep` command as users meet it. These tests need no cluster.

mod architecture;
mod arguments;
mod code;
mod examples;
mod identity;
mod import;
mod kubeconfig;
mod layers;
mod limits;
mod manifests;
mod minimal;
mod mistakes;
mod plan_table;
mod sampling;
mod saved_forms;
mod spaces;
#[path = "../support/mod.rs"]
mod support;
