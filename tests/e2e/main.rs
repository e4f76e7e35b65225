//! `sweep` against a real cluster, on which pods really run. `tests/end-to-end` starts one and runs these.

mod cancelling;
mod cluster;
mod conformance;
mod converging;
mod credentials;
mod docker;
#[path = "../support/engine.rs"]
mod engine;
mod following;
mod large;
mod lost;
mod main_job;
mod outcomes;
mod relay;
mod steering;
mod stuck;
mod submitting;
#[path = "../support/mod.rs"]
mod support;
