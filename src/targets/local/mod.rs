//! The local target: the same plan and the same runner, with processes of this machine for containers.

mod terminal;

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use itertools::Itertools;
use rustix::process::{Pid, Signal, kill_process_group};

use crate::model::error::{Diagnostic, Result};
use crate::model::run::{ReasonCode, State};
use crate::model::value::text::shell_words;
use crate::planner::plan::Invoker;
use crate::planner::spec::{Feature, Spec, TargetName};
use crate::targets::host::folder::Container;
use crate::targets::host::hardware::VISIBLE_DEVICES;
use crate::targets::host::runtime::{Liveness, Placement, Runtime, Verdict};
use crate::targets::runner::{RunnerOptions, runner};
use crate::targets::support::Support;

pub struct Local;

pub fn support(feature: Feature) -> Support {
    match feature {
        Feature::MachineSecrets => Support::Used,
        Feature::Nodes => Support::ONE_NODE,
        _ => Support::Ignored,
    }
}

impl Runtime for Local {
    fn target(&self) -> TargetName {
        TargetName::Local
    }

    fn run_dirs(&self, spec: &Spec, project: &Path, scratch: &Path) -> String {
        let folder = spec.output.as_ref().map_or_else(|| scratch.to_owned(), |output| project.join(&output.value));
        folder.components().collect::<PathBuf>().to_string_lossy().into_owned()
    }

    fn preview(&self, at: &Placement<'_>, as_json: bool, item: &mut dyn FnMut(&str) -> Result<()>) -> Result<()> {
        let (plan, mut invoker) = (&at.batch.plan, Invoker::quiet(&at.batch.plan));
        for placed in &plan.runs {
            let (name, words) = (plan.name_of(placed), invoker.invocation(placed)?.words.iter());
            item(&if as_json {
                serde_json::json!({ "name": name, "container": placed.container, "argv": words.collect_vec() })
                    .to_string()
            } else {
                format!("# {name}, in container {}\n{}\n", placed.container, shell_words(words))
            })?;
        }
        Ok(())
    }

    fn runner_options<'a>(&self, input: &'a str) -> RunnerOptions<'a> {
        RunnerOptions { work: None, input, report: None, is_container: false, crowded: false }
    }

    /// The runner inherits the round's lock as its standard input, and the log's as its output.
    fn start(
        &self,
        container: Container,
        _: Vec<String>,
        devices: &[String],
        log: File,
    ) -> Result<Box<dyn FnOnce() + Send>> {
        let [work, plan] = [&container.folder, &container.plan()].map(|path| shell_words([&*path.to_string_lossy()]));
        let mut command = Command::new("sh");
        command.args(["-c", runner(), "sweep", &format!("sweep_work={work}; . {plan}")]);
        if !devices.is_empty() {
            command.env(VISIBLE_DEVICES, devices.join(","));
        }
        let started = log.try_clone().and_then(|output| command.stdout(output).stderr(log).process_group(0).spawn());
        let mut runner =
            started.map_err(|error| Diagnostic::error(format!("cannot start `sh` for a container: {error}")))?;
        Ok(Box::new(move || {
            _ = runner.wait();
            // As the end of a real container would, this ends what `setup` left in the background, and
            // the runs of a runner that was killed.
            _ = kill_process_group(Pid::from_child(&runner), Signal::KILL);
            unfinished(&container).for_each(|group| _ = kill_process_group(group, Signal::KILL));
        }))
    }

    fn look(&self, container: &Container) -> Liveness {
        if container.is_held() { Liveness::Alive } else { Liveness::Ended }
    }

    fn verdict(&self, _: &Container, _: &str, is_alive: bool) -> Verdict {
        Box::new(move |run| match run.state {
            State::Queued if !is_alive => run.inferred(
                State::Failed,
                ReasonCode::ContainerFailed,
                "its runner ended before it started; see its log",
            ),
            State::Starting | State::Running if !is_alive => {
                run.inferred(State::Unknown, ReasonCode::OutcomeLost, "its runner was killed, or the machine restarted")
            }
            _ => run,
        })
    }

    fn belongings(&self) -> &'static str {
        "its logs and scratch folders"
    }

    fn snapshot_room(&self) -> usize {
        0
    }
}

/// The process groups of the attempts that the runner has not seen to their end.
fn unfinished(container: &Container) -> impl Iterator<Item = Pid> {
    let files = fs::read_dir(&container.folder).into_iter().flatten().flatten().map(|entry| entry.path());
    files.filter(|path| path.extension().is_some_and(|extension| extension == "pid")).filter_map(|path| {
        let leader = fs::read_to_string(path).ok()?.split_once(' ')?.0.parse().ok();
        Pid::from_raw(leader.filter(|leader| *leader > 1)?)
    })
}
