//! What this machine has to offer a batch.

use std::process::{Command, Stdio};
use std::sync::OnceLock;

use itertools::Itertools;

use crate::planner::plan::Batch;
use crate::targets::runner::Script;

pub const VISIBLE_DEVICES: &str = "CUDA_VISIBLE_DEVICES";

/// Asking `nvidia-smi` is slow, so it is done only when a batch needs the answer, and only once.
#[derive(Default)]
pub struct GpuFinder {
    installed: OnceLock<String>,
}

impl GpuFinder {
    /// Returns the devices that the batch's containers share: those that its `[env]` has chosen, else those that
    /// the user has left visible, else all.
    pub fn devices_for(&self, batch: &Batch) -> Vec<String> {
        if !wants_gpus(batch) {
            return Vec::new();
        }
        let env = Script::new(batch).shared_env();
        let listed = match env.into_iter().find(|(name, _)| *name == VISIBLE_DEVICES) {
            Some((_, chosen)) => chosen.to_owned(),
            None => std::env::var(VISIBLE_DEVICES).unwrap_or_else(|_| self.installed.get_or_init(ask_driver).clone()),
        };
        // CUDA stops reading the list at its first invalid entry, such as -1.
        let valid = listed.split(',').map(str::trim).take_while(|name| !name.is_empty() && !name.starts_with('-'));
        // A device that was listed twice would wait for itself.
        valid.unique().map(str::to_owned).collect()
    }
}

/// Returns the indices of this machine's GPUs, with commas between them.
fn ask_driver() -> String {
    let mut query = Command::new("nvidia-smi");
    query.args(["--query-gpu=index", "--format=csv,noheader"]).stdin(Stdio::null());
    match query.output() {
        Ok(output) if output.status.success() => String::from_utf8_lossy(&output.stdout).replace('\n', ","),
        _ => String::new(),
    }
}

pub fn wants_gpus(batch: &Batch) -> bool {
    batch.plan.runs.iter().any(|placed| !placed.devices.is_empty())
}

pub fn millicpus() -> u64 {
    std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64) * 1000
}

/// Returns this machine's memory in bytes, where `/proc` tells it.
pub fn memory() -> Option<u64> {
    let text = std::fs::read_to_string("/proc/meminfo").ok()?;
    let kibibytes: u64 = text.strip_prefix("MemTotal:")?.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes << 10)
}
