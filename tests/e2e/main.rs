//! `sweep` against a real cluster, on which pods really run. `tests/end-to-end` starts one and runs these.

mod cluster;
mod large;
mod main_job;
mod relay;
mod submitting;
#[path = "../support/mod.rs"]
mod support;
