//! The docker target: the same plan and the same runner, in containers that docker or podman runs on this machine.

mod check;
mod ending;
mod engine;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod keeper;
mod options;
mod remove;
mod terminal;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use itertools::Itertools;
use serde_json::json;

use ending::Ending;
use engine::ContainerEngine;
use keeper::Keeper;

use crate::engine::project;
use crate::model::error::{Diagnostic, Diagnostics, Result};
use crate::model::run::{ReasonCode, State};
use crate::model::value::text::shell_words;
use crate::planner::plan::{self, Batch};
use crate::planner::spec::{Feature, Spec, TargetName};
use crate::targets::host;
use crate::targets::host::folder::{BatchFolder, Container, io_error, make_open_folder, write_whole};
use crate::targets::host::runtime::{Liveness, Placement, Runtime, Verdict};
use crate::targets::runner::{RunnerOptions, Script};
use crate::targets::support::Support;

const CODE_FILE: &str = "code.tar.gz";

pub struct Docker {
    launches: PathBuf,
    /// What `docker.engine` or `--context` says.
    named: Option<String>,
    /// Once it has answered.
    engine: OnceLock<ContainerEngine>,
}

pub fn support(feature: Feature) -> Support {
    use Feature::*;
    match feature {
        Image | Limits | Claims | HostPaths | Labels | Build | Container | Identity | MachineSecrets | Docker => {
            Support::Used
        }
        Nodes => Support::ONE_NODE,
        _ => Support::Ignored,
    }
}

impl Docker {
    pub fn new(state_dir: &Path, named: Option<String>) -> Self {
        Self { launches: host::launches(state_dir, TargetName::Docker), named, engine: OnceLock::new() }
    }

    /// The engine as far as it is known without running it. A retry stays with that of its launch.
    fn chosen_engine(&self, at: &Placement<'_>) -> Result<ContainerEngine, Diagnostic> {
        match self.engine.get() {
            Some(engine) => Ok(engine.clone()),
            None if at.batch.header.batch > 0 => {
                ContainerEngine::of(&BatchFolder::new(at.batch_folder.launch_folder(), 0))
            }
            None => project::engine(self.named.as_deref()).map(ContainerEngine::named),
        }
    }

    fn probed_engine(&self, at: &Placement<'_>) -> Result<&ContainerEngine, Diagnostic> {
        if let Some(engine) = self.engine.get() {
            return Ok(engine);
        }
        let engine = self.chosen_engine(at)?.probe()?;
        Ok(self.engine.get_or_init(|| engine))
    }

    /// A dry run needs none to be installed.
    fn likely_engine(&self, at: &Placement<'_>) -> ContainerEngine {
        self.chosen_engine(at).unwrap_or_else(|_| ContainerEngine::named("docker".to_owned()))
    }
}

impl Runtime for Docker {
    fn target(&self) -> TargetName {
        TargetName::Docker
    }

    fn run_dirs(&self, spec: &Spec, _: &Path, _: &Path) -> String {
        spec.run_dirs_or(options::SCRATCH)
    }

    fn validate_offline(&self, batch: &Batch, diagnostics: &mut Diagnostics) -> Result<()> {
        check::validate_offline(batch, diagnostics)
    }

    fn preview(&self, at: &Placement<'_>, as_json: bool, item: &mut dyn FnMut(&str) -> Result<()>) -> Result<()> {
        check::no_image(at.batch, Diagnostic::error).map_or(Ok(()), Err)?;
        let (plan, engine, mut script) = (&at.batch.plan, self.likely_engine(at), Script::new(at.batch));
        for (index, container) in plan.containers.iter().enumerate() {
            let gpus = if at.has_gpus { plan.devices_used(container) } else { 0 };
            let devices = (0..gpus).map(|device| device.to_string()).collect_vec();
            let create = options::create(&engine, &devices, options::options(&engine, at, container));
            let start = ["start".to_owned(), "--attach".to_owned(), options::name(&at.batch.header, index)];
            let commands = [create, start.into()].map(|args| [vec![engine.program.clone()], args].concat());
            let runs = container.runs.iter().map(|&run| Ok((plan.name_of(&plan.runs[run]), script.argv(run)?)));
            let runs = runs.collect::<Result<Vec<_>>>()?;
            let line = |words: &[String]| shell_words(words.iter().map(String::as_str));
            item(&if as_json {
                let runs = runs.iter().map(|(name, argv)| json!({ "name": name, "argv": argv })).collect_vec();
                json!({ "container": index, "commands": commands, "runs": runs }).to_string()
            } else {
                let runs = runs.iter().map(|(name, argv)| format!("# {name}: {}", line(argv)).replace('\n', "\n# "));
                runs.chain(commands.iter().map(|command| line(command))).map(|line| line + "\n").collect()
            })?;
        }
        Ok(())
    }

    fn check(&self, at: &Placement<'_>, diagnostics: &mut Diagnostics) -> Result<()> {
        check::no_image(at.batch, Diagnostic::error).map_or(Ok(()), Err)?;
        check::check_files(at, diagnostics);
        diagnostics.check()?;
        check::check_engine(self.probed_engine(at)?, &at.batch.plan.spec, diagnostics);
        diagnostics.check()
    }

    fn runner_options<'a>(&self, _: &'a str) -> RunnerOptions<'a> {
        RunnerOptions {
            work: Some(options::WORK),
            input: options::INPUT,
            report: None,
            is_container: true,
            crowded: false,
        }
    }

    fn prepare(&self, at: &Placement<'_>) -> Result<()> {
        let Placement { batch_folder, batch, .. } = at;
        let (input, spec) = (batch_folder.0.join(BatchFolder::INPUT), &batch.plan.spec);
        self.probed_engine(at)?.save(batch_folder)?;
        write_whole(&input.join(options::RUNNER_FILE), keeper::runner_script().as_bytes())?;
        let first_code = BatchFolder::new(batch_folder.launch_folder(), 0).0.join(BatchFolder::INPUT).join(CODE_FILE);
        if let Some(archive) = &batch.snapshot {
            write_whole(&input.join(CODE_FILE), archive)?;
        } else if first_code.exists() {
            write_whole(
                &input.join(CODE_FILE),
                &fs::read(&first_code).map_err(|error| io_error(&first_code, &error))?,
            )?;
        }
        let homes = if spec.scratch_home().is_some() { batch.plan.containers.len() } else { 0 };
        for folder in (0..homes).map(|index| options::home(at, index)).chain([batch_folder.scratch()]) {
            make_open_folder(&folder, 0o777).map_err(|error| io_error(&folder, &error))?;
        }
        Ok(())
    }

    fn options(&self, at: &Placement<'_>, container: &plan::Container) -> Vec<String> {
        options::options(&self.likely_engine(at), at, container)
    }

    fn start(
        &self,
        container: Container,
        options: Vec<String>,
        devices: &[String],
        log: File,
    ) -> Result<Box<dyn FnOnce() + Send>> {
        let keeper = Keeper::new(&container)?;
        let create = options::create(&keeper.engine, devices, options);
        Ok(Box::new(move || keeper.see_through(&create, log)))
    }

    fn look(&self, container: &Container) -> Liveness {
        keeper::look(container)
    }

    fn verdict(&self, container: &Container, launch_id: &str, is_alive: bool) -> Verdict {
        let (ending, launch_id) = (Ending::of(container).filter(|_| !is_alive), launch_id.to_owned());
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

    /// An entrypoint that has not started the runner reads no cancel list, nor does a paused container.
    fn hurry(&self, container: &Container, seconds: u64) {
        if seconds >= options::REPORTING_SECONDS.into()
            && let Ok(Keeper { engine, name, .. }) = Keeper::new(container)
        {
            // This waits for as long as `--stop-timeout` says, and then kills.
            _ = engine.run(&["stop", &name], || false).or_else(|_| engine.ask(&["kill", &name]));
        }
    }

    fn clear(&self, launch_folder: &Path, diagnostics: &mut Diagnostics) {
        remove::clear(launch_folder, diagnostics);
    }

    fn belongings(&self) -> &'static str {
        "its containers, logs and scratch folders"
    }

    fn native_commands(&self, launch_folder: &Path) -> Vec<String> {
        let id = launch_folder.file_name().unwrap_or_default().to_string_lossy();
        let engine = ContainerEngine::of(&BatchFolder::new(launch_folder, 0)).ok();
        engine
            .iter()
            .map(|engine| shell_words([&*engine.program, "ps", &format!("--filter=label=launch-id={id}")]))
            .collect()
    }

    fn snapshot_room(&self) -> usize {
        usize::MAX
    }
}
