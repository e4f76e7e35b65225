//! The `sweep` command as users meet it. These tests need no cluster.

mod architecture;
mod arguments;
mod base_files;
mod code;
mod converging;
mod copying;
mod docker;
mod examples;
mod folders;
mod halting;
mod identity;
mod import;
mod import_searches;
mod jobset;
mod killed;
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
mod paper;
mod plan_table;
mod printed;
mod pruned_results;
mod queues;
mod releases;
mod report;
mod results;
mod runai;
mod sampling;
mod saved_forms;
mod searcher;
mod searching;
mod secrets;
#[cfg(target_os = "linux")] // A local shell reads /proc.
mod shell;
mod show;
mod show_code;
mod slurm;
mod spaces;
mod stages;
mod steering;
mod stranger;
#[path = "../support/mod.rs"]
mod support;
mod targets;
mod terminal;
mod verbose;
mod whose;

use support::{http, pty, scripted};
