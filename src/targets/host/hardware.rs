//! What this machine has to offer a launch.

use std::process::{Command, Stdio};

use itertools::Itertools;

use crate::planner::plan::Batch;
use crate::targets::runner::Script;

pub const VISIBLE_DEVICES: &str = "CUDA_VISIBLE_DEVICES";

/// The GPUs that the launch's containers share: those that its `[env]` has chosen, else those that the user has
/// left visible, else all. Looking for them is slow, so it is done only if they are wanted.
pub fn devices(batch: &Batch) -> Vec<String> {
    if batch.plan.runs.iter().all(|placed| placed.devices.is_empty()) {
        return Vec::new();
    }
    let env = Script::new(batch).shared_env();
    let chosen = env.into_iter().find(|(name, _)| *name == VISIBLE_DEVICES).map(|(_, value)| value);
    let listed = chosen.map(str::to_owned).or_else(|| std::env::var(VISIBLE_DEVICES).ok()).unwrap_or_else(|| {
        let mut query = Command::new("nvidia-smi");
        query.args(["--query-gpu=index", "--format=csv,noheader"]).stdin(Stdio::null());
        let output = query.output().ok().filter(|output| output.status.success());
        output.map(|output| String::from_utf8_lossy(&output.stdout).replace('\n', ",")).unwrap_or_default()
    });
    // CUDA stops reading the list at its first invalid entry, such as -1. A device that came twice would wait for itself.
    listed
        .split(',')
        .map(str::trim)
        .take_while(|name| !name.is_empty() && !name.starts_with('-'))
        .unique()
        .map(str::to_owned)
        .collect()
}

pub fn millicpus() -> u64 {
    std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64) * 1000
}
