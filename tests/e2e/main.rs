//! `sweep` against a real cluster, on which pods really run. `tests/end-to-end` starts one and runs these.

mod abuse;
mod cancelling;
mod cluster;
mod code;
mod conformance;
mod controllers;
mod converging;
mod credentials;
mod disks;
mod docker;
mod doctor;
#[path = "../support/engine.rs"]
mod engine;
mod following;
#[path = "../support/git.rs"]
mod git;
#[path = "../support/http.rs"]
mod http;
mod jobset;
mod kueue;
mod large;
mod lost;
mod main_job;
mod outcomes;
#[path = "../support/pty.rs"]
mod pty;
mod relay;
mod results;
mod runai;
#[path = "../support/scripted.rs"]
mod scripted;
mod shell;
mod steering;
mod stuck;
mod submitting;
#[path = "../support/mod.rs"]
mod support;
mod vertex;
