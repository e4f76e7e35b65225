//! The `sweep` command as users meet it. These tests need no cluster.

mod architecture;
mod arguments;
mod code;
mod converging;
mod docker;
mod examples;
#[path = "../support/git.rs"]
mod git;
#[path = "../support/http.rs"]
mod http;
mod identity;
mod import;
mod jobset;
mod kubeconfig;
mod layers;
mod ledger;
mod limits;
mod local;
mod manifests;
mod minimal;
mod mistakes;
mod one_off;
mod origin;
mod overlaps;
mod plan_table;
#[path = "../support/pty.rs"]
mod pty;
mod releases;
mod report;
mod results;
mod runai;
mod sampling;
mod saved_forms;
#[path = "../support/scripted.rs"]
mod scripted;
mod secrets;
#[cfg(target_os = "linux")] // A local shell reads /proc.
mod shell;
mod spaces;
mod steering;
mod stranger;
#[path = "../support/mod.rs"]
mod support;
mod targets;
mod terminal;
