//! A batch together with what it gets of this machine.

use std::path::Path;

use super::folder::BatchFolder;
use super::hardware::{VISIBLE_DEVICES, wants_gpus};
use crate::planner::plan::Batch;

pub struct HostBatch<'a> {
    pub batch_folder: BatchFolder,
    pub batch: &'a Batch,
    /// Whether its containers are handed GPUs.
    pub has_gpus: bool,
}

impl<'a> HostBatch<'a> {
    /// `launches` is the folder with the target's launches.
    pub fn new(launches: &Path, batch: &'a Batch, machine_has_gpus: bool) -> Self {
        let batch_folder = BatchFolder::new(&launches.join(&batch.header.id), batch.header.batch.number);
        Self { batch_folder, batch, has_gpus: machine_has_gpus && wants_gpus(batch) }
    }

    pub fn max_parallel(&self) -> usize {
        self.batch.plan.spec.containers_at_once().unwrap_or(1)
    }

    /// Returns how many of the batch's containers may run side by side.
    pub fn at_once(&self) -> usize {
        let plan = &self.batch.plan;
        if plan.expects_more_runs { self.max_parallel() } else { self.max_parallel().min(plan.containers.len()) }
    }

    /// A list of devices in `[env]` says which to hand out, so no container gets it whole.
    pub fn without_devices<'e>(&self, mut env: Vec<(&'e str, &'e str)>) -> Vec<(&'e str, &'e str)> {
        env.retain(|(name, _)| *name != VISIBLE_DEVICES || !self.has_gpus);
        env
    }
}
