//! Implements `Runtime` for docker and podman, by calling the other files of this folder.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::ending::Ending;
use super::engine::ContainerEngine;
use super::keeper::{self, Keeper};
use super::preview::EngineCommands;
use super::{check, options, remove};
use crate::model::error::{Diagnostic, Diagnostics, Result};
use crate::model::run::{ReasonCode, State};
use crate::planner::spec::TargetName;
use crate::targets::host::container_engine::find_container_engine;
use crate::targets::host::folder::{self, BatchFolder, ContainerFolder, io_error, make_open_folder, write_whole};
use crate::targets::host::host_batch::HostBatch;
use crate::targets::host::renderer::Preview;
use crate::targets::host::runtime::{Inference, Liveness, REPORTING_SECONDS, Runtime, StartOptions, WaitForEnd};
use crate::targets::runner::RunnerOptions;
use crate::targets::submission::launch_is_gone;

pub struct DockerRuntime {
    pub launches: PathBuf,
    /// What `docker.engine` or `--context` says.
    pub named: Option<String>,
    /// The engine for new launches, which is asked to describe itself only once.
    probed: OnceLock<ContainerEngine>,
}

impl DockerRuntime {
    pub fn new(state_dir: &Path, named: Option<String>) -> Self {
        Self { launches: folder::launches(state_dir, TargetName::Docker), named, probed: OnceLock::new() }
    }

    /// Returns the batch's engine as that describes itself. A later batch stays with the engine of its launch.
    fn engine_for(&self, host_batch: &HostBatch<'_>) -> Result<ContainerEngine, Diagnostic> {
        if host_batch.batch.header.batch.number > 0 {
            let first = BatchFolder::new(host_batch.batch_folder.launch_folder(), 0);
            if !first.is_committed() {
                return Err(launch_is_gone(&host_batch.batch.header.id));
            }
            return ContainerEngine::of(&first)?.probe();
        }
        if let Some(engine) = self.probed.get() {
            return Ok(engine.clone());
        }
        let engine = ContainerEngine::named(find_container_engine(self.named.as_deref())?).probe()?;
        Ok(self.probed.get_or_init(|| engine).clone())
    }
}

impl Runtime for DockerRuntime {
    fn target(&self) -> TargetName {
        TargetName::Docker
    }

    fn validate_on_server(
        &self,
        host_batch: &HostBatch<'_>,
        diagnostics: &mut Diagnostics,
    ) -> Result<Box<dyn Preview>> {
        check::no_image(host_batch.batch, Diagnostic::error).map_or(Ok(()), Err)?;
        check::check_files(host_batch, diagnostics);
        diagnostics.check()?;
        let engine = self.engine_for(host_batch)?;
        check::check_engine(&engine, &host_batch.batch.plan.spec, diagnostics);
        diagnostics.check()?;
        Ok(Box::new(EngineCommands(engine)))
    }

    fn runner_options<'a>(&self, _: &'a str) -> RunnerOptions<'a> {
        RunnerOptions {
            work: Some(options::WORK),
            input: options::INPUT,
            report: None,
            is_container: true,
            crowded: false,
            log_rotates: false,
        }
    }

    fn prepare<'a>(&self, host_batch: &'a HostBatch<'a>) -> Result<StartOptions<'a>> {
        let HostBatch { batch_folder, batch, .. } = host_batch;
        let (input, engine) = (batch_folder.0.join(BatchFolder::INPUT), self.engine_for(host_batch)?);
        engine.save(batch_folder)?;
        write_whole(&input.join(options::RUNNER_FILE), keeper::runner_script().as_bytes())?;
        let homes = if batch.plan.spec.scratch_home().is_some() { batch.plan.containers.len() } else { 0 };
        for folder in (0..homes).map(|index| options::home(host_batch, index)).chain([batch_folder.scratch()]) {
            make_open_folder(&folder, 0o777).map_err(|error| io_error(&folder, &error))?;
        }
        Ok(Box::new(move |container| options::options(&engine, host_batch, container)))
    }

    fn start(
        &self,
        container: ContainerFolder,
        options: Vec<String>,
        devices: &[String],
        log: File,
    ) -> Result<WaitForEnd> {
        let keeper = Keeper::new(&container)?;
        let create = options::create(&keeper.engine, devices, options);
        Ok(Box::new(move || keeper.run_to_end(&create, log)))
    }

    fn look(&self, container: &ContainerFolder) -> Liveness {
        keeper::look(container)
    }

    fn inference(&self, container: &ContainerFolder, launch_id: &str, is_alive: bool) -> Inference {
        let ending = if is_alive { None } else { Ending::of(container) };
        let launch_id = launch_id.to_owned();
        Box::new(move |run| match &ending {
            Some(ending) => ending.applied_to(run, &launch_id),
            None if run.state == State::Queued => run.inferred(
                State::Starting,
                ReasonCode::Waiting,
                "its image is being pulled, or its container started",
            ),
            None => run,
        })
    }

    /// Force is needed because neither a paused container nor an entrypoint that has not started the runner reads the
    /// cancel list.
    fn stop_if_overdue(&self, container: &ContainerFolder, seconds: u64) {
        if seconds >= REPORTING_SECONDS.into()
            && let Ok(Keeper { engine, name, .. }) = Keeper::new(container)
        {
            // This waits for as long as `--stop-timeout` says, and then kills.
            _ = engine.run(&["stop", &name], || false).or_else(|_| engine.ask(&["kill", &name]));
        }
    }

    fn clear(&self, launch_folder: &Path, diagnostics: &mut Diagnostics) {
        remove::clear(launch_folder, diagnostics);
    }

    fn what_delete_removes(&self) -> &'static str {
        "its containers, logs and scratch folders"
    }

    fn native_commands(&self, launch_folder: &Path) -> Vec<String> {
        let Ok(engine) = ContainerEngine::of(&BatchFolder::new(launch_folder, 0)) else { return Vec::new() };
        EngineCommands(engine).native_commands(&launch_folder.file_name().unwrap_or_default().to_string_lossy())
    }
}
