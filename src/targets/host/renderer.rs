//! Renders a batch for a target on this machine, without touching the machine.

use std::path::{Path, PathBuf};

use super::folder::BatchFolder;
use super::host_batch::HostBatch;
use crate::model::error::{Diagnostics, Result};
use crate::model::run::Destination;
use crate::planner::plan::Batch;
use crate::planner::spec::Spec;
use crate::targets::render::{Format, Render, Sink};

/// The part of rendering that differs between the targets on this machine.
pub trait Preview {
    /// Implements `Render::run_dirs`. `scratch` is the launch's scratch folder on this machine.
    fn run_dirs(&self, spec: &Spec, project: &Path, scratch: &Path) -> String;

    fn validate_offline(&self, _: &Batch, _: &mut Diagnostics) -> Result<()> {
        Ok(())
    }

    /// Gives `item` the text or the JSON value of each thing that a dry run shows.
    fn write_items(&self, host_batch: &HostBatch<'_>, format: Format, item: &mut Sink<'_>) -> Result<()>;

    fn native_commands(&self, _launch_id: &str) -> Vec<String> {
        Vec::new()
    }
}

pub struct Renderer {
    pub preview: Box<dyn Preview>,
    /// The folder with the target's launches.
    pub launches: PathBuf,
    pub machine_has_gpus: bool,
}

impl Renderer {
    /// Returns a renderer that assumes this machine has GPUs, because looking for them would run a program.
    pub fn offline(preview: impl Preview + 'static, launches: PathBuf) -> Box<dyn Render> {
        Box::new(Self { preview: Box::new(preview), launches, machine_has_gpus: true })
    }
}

impl Render for Renderer {
    fn run_dirs(&self, spec: &Spec, project: &Path) -> String {
        let scratch = BatchFolder::new(&self.launches.join(&spec.facts.launch_id), 0).scratch();
        self.preview.run_dirs(spec, project, &scratch)
    }

    fn validate_offline(&self, batch: &Batch, diagnostics: &mut Diagnostics) -> Result<()> {
        self.preview.validate_offline(batch, diagnostics)
    }

    fn render(&self, batch: &Batch, format: Format, sink: &mut Sink<'_>) -> Result<()> {
        let host_batch = HostBatch::new(&self.launches, batch, self.machine_has_gpus);
        if format == Format::Text {
            return self.preview.write_items(&host_batch, format, sink);
        }
        let mut before = "[";
        self.preview.write_items(&host_batch, format, &mut |item| {
            sink(&format!("{}\n{item}", std::mem::replace(&mut before, ",")))
        })?;
        sink("\n]\n")
    }

    fn native_commands(&self, _: &Destination, launch_id: &str) -> Vec<String> {
        self.preview.native_commands(launch_id)
    }
}
