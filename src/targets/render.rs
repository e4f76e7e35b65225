//! The half of a target that needs no connection. It runs nothing and reads no secret, so `plan` can use it.

use std::path::Path;

use crate::model::error::{Diagnostics, Result};
use crate::model::run::Destination;
use crate::planner::plan::Batch;
use crate::planner::spec::{Seconds, Spec};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Format {
    /// YAML where the target has manifests, and otherwise shell commands.
    #[default]
    Text,
    Json,
}

/// Takes rendered text a piece at a time, since all of a large batch would not fit in memory.
pub type Sink<'a> = dyn FnMut(&str) -> Result<()> + 'a;

pub trait Render {
    /// Returns the folder in which each run gets its own.
    fn run_dirs(&self, spec: &Spec, project: &Path) -> String;

    /// Finds what this target cannot honour.
    fn validate_offline(&self, batch: &Batch, diagnostics: &mut Diagnostics) -> Result<()>;

    /// Writes what a submission would make.
    fn render(&self, batch: &Batch, format: Format, sink: &mut Sink<'_>) -> Result<()>;

    /// Returns the commands by which other tools reach a launch.
    fn native_commands(&self, _: &Destination, _launch_id: &str) -> Vec<String> {
        Vec::new()
    }

    /// Returns how long a finished container stays, if the target removes it by itself.
    fn expiry(&self, _: &Spec) -> Option<Seconds> {
        None
    }
}
