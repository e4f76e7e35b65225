//! `sweep` against a real cluster, on which pods really run. `tests/end-to-end` starts one and runs these.

mod cluster;
mod relay;
#[path = "../support/mod.rs"]
mod support;
