//! What differs between the targets on this machine: what a container is.

use std::fs::File;
use std::path::Path;

use super::folder::{BatchFolder, Container};
use super::hardware::VISIBLE_DEVICES;
use crate::model::error::{Diagnostic, Diagnostics, Result};
use crate::model::run::RunStatus;
use crate::planner::plan::{self, Batch};
use crate::planner::spec::{Spec, TargetName};
use crate::targets::runner::RunnerOptions;
use crate::targets::terminal::Terminal;

/// A launch, and where on this machine it goes.
pub struct Placement<'a> {
    pub batch_folder: &'a BatchFolder,
    pub batch: &'a Batch,
    /// Whether there are GPUs to hand out.
    pub has_gpus: bool,
}

impl Placement<'_> {
    pub fn at_once(&self) -> usize {
        super::max_parallel(self.batch).min(self.batch.plan.containers.len())
    }

    /// A list of devices in `[env]` says which to hand out, so no container gets it whole.
    pub fn without_devices<'e>(&self, mut env: Vec<(&'e str, &'e str)>) -> Vec<(&'e str, &'e str)> {
        env.retain(|(name, _)| *name != VISIBLE_DEVICES || !self.has_gpus);
        env
    }
}

/// Of a container that has begun.
pub enum Liveness {
    Alive,
    /// Its records are complete.
    Ended,
    /// Whether it is alive cannot be found out, for this reason.
    Unseen(Diagnostic),
}

/// Says what becomes of a run, given what its runner has recorded.
pub type Verdict = Box<dyn Fn(RunStatus) -> RunStatus>;

pub trait Runtime: Terminal {
    fn target(&self) -> TargetName;

    /// As `Target::run_dirs`, given the launch's scratch folder on this machine.
    fn run_dirs(&self, spec: &Spec, project: &Path, scratch: &Path) -> String;

    fn validate_offline(&self, _: &Batch, _: &mut Diagnostics) -> Result<()> {
        Ok(())
    }

    /// The text or the JSON value of each thing that a dry run shows.
    fn preview(&self, _: &Placement<'_>, as_json: bool, item: &mut dyn FnMut(&str) -> Result<()>) -> Result<()>;

    fn check(&self, _: &Placement<'_>, _: &mut Diagnostics) -> Result<()> {
        Ok(())
    }

    /// What the runner is told, given the round's input folder on this machine.
    fn runner_options<'a>(&self, input: &'a str) -> RunnerOptions<'a>;

    /// Adds to the round's folder what all its containers need.
    fn prepare(&self, _: &Placement<'_>) -> Result<()> {
        Ok(())
    }

    /// What `start` is to be given for this container.
    fn options(&self, _: &Placement<'_>, _: &plan::Container) -> Vec<String> {
        Vec::new()
    }

    /// Starts a container whose plan is in its folder, and gives what waits for its end and clears up after it.
    /// `log` is locked.
    fn start(
        &self,
        container: Container,
        options: Vec<String>,
        devices: &[String],
        log: File,
    ) -> Result<Box<dyn FnOnce() + Send>>;

    /// Brings its log and records up to date, if nothing else is doing so.
    fn look(&self, container: &Container) -> Liveness;

    /// For the runs of a container that `look` has just found alive or ended.
    fn verdict(&self, container: &Container, launch_id: &str, is_alive: bool) -> Verdict;

    /// Called for a cancelled container that is still alive, with the time since it was cancelled.
    fn hurry(&self, _: &Container, _seconds: u64) {}

    /// Removes what a launch that has ended has outside its folder, and what only a container can remove from it.
    fn clear(&self, _launch_folder: &Path, _: &mut Diagnostics) {}

    /// What `delete` removes.
    fn belongings(&self) -> &'static str;

    fn native_commands(&self, _launch_folder: &Path) -> Vec<String> {
        Vec::new()
    }

    fn snapshot_room(&self) -> usize;
}
