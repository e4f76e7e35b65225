//! What differs between the targets on this machine: what a container is.

use std::fs::File;
use std::path::Path;

use super::folder::ContainerFolder;
use super::host_batch::HostBatch;
use super::renderer::Preview;
use crate::model::error::{Diagnostic, Diagnostics, Result};
use crate::model::run::RunStatus;
use crate::planner::plan;
use crate::planner::spec::TargetName;
use crate::targets::folders::Folders;
use crate::targets::runner::RunnerOptions;
use crate::targets::terminal::Terminal;

/// The time that a runner gets to write its records after it has killed its runs.
pub const REPORTING_SECONDS: u32 = 10;

/// The state of a container that has begun.
pub enum Liveness {
    Alive,
    /// Its records are complete.
    Ended,
    /// Whether it is alive cannot be found out, for this reason.
    Unseen(Diagnostic),
}

/// Takes a run as its runner has recorded it, and adds what follows from the state of its container.
pub type Inference = Box<dyn Fn(RunStatus) -> RunStatus>;

/// Returns the options that `Runtime::start` is to be given for a container.
pub type StartOptions<'a> = Box<dyn Fn(&plan::Container) -> Vec<String> + 'a>;

/// Waits for the end of a container, and clears up after it.
pub type WaitForEnd = Box<dyn FnOnce() + Send>;

/// Returns the runtime of the batch in a folder, whichever target on this machine it belongs to.
pub type RuntimeOf<'a> = dyn Fn(&Path) -> Option<Box<dyn Runtime>> + 'a;

pub trait Runtime: Terminal + Folders {
    fn target(&self) -> TargetName;

    /// Finds what this machine lacks for the batch. Returns a preview that knows what was found out.
    fn validate_on_server(&self, host_batch: &HostBatch<'_>, diagnostics: &mut Diagnostics)
    -> Result<Box<dyn Preview>>;

    /// `input` is the batch's input folder on this machine.
    fn runner_options<'a>(&self, input: &'a str) -> RunnerOptions<'a>;

    /// Adds to the batch's folder what all its containers need.
    fn prepare<'a>(&self, _: &'a HostBatch<'a>) -> Result<StartOptions<'a>> {
        Ok(Box::new(|_| Vec::new()))
    }

    /// Starts a container whose plan is in its folder. `log` is locked.
    fn start(
        &self,
        container: ContainerFolder,
        options: Vec<String>,
        devices: &[String],
        log: File,
    ) -> Result<WaitForEnd>;

    /// If the container's supervisor is gone, this also updates its log and records, and clears up after its end.
    fn look(&self, container: &ContainerFolder) -> Liveness;

    /// `is_alive` is what `look` has just found.
    fn inference(&self, container: &ContainerFolder, launch_id: &str, is_alive: bool) -> Inference;

    /// Signals the cancelled runs that have outlived their runner, which would otherwise do so.
    /// Returns whether there are any, in which case it has to be called again.
    fn stop_orphaned_runs(&self, _: &ContainerFolder) -> bool {
        false
    }

    /// Stops by force a container that is still alive `seconds` after it was cancelled, if that is too long.
    fn stop_if_overdue(&self, container: &ContainerFolder, seconds: u64);

    /// Removes what an ended launch has outside its folder, and the files in it that only a container can remove.
    fn clear(&self, _launch_folder: &Path, _: &mut Diagnostics) {}

    /// Says in words what `delete` removes.
    fn what_delete_removes(&self) -> &'static str;

    fn native_commands(&self, _launch_folder: &Path) -> Vec<String> {
        Vec::new()
    }
}
