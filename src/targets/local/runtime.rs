//! Starts a runner as a process of this machine, and tells what has become of it.

use std::fs::{self, File};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::Duration;

use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use super::inherited::carry_variables;
use super::orphan::Custody;
use super::preview::CommandLines;
use super::processes::live_attempts;
use super::runner_files::RunnerFiles;
use crate::model::error::{Diagnostic, Diagnostics, Result};
use crate::model::run::{ReasonCode, State};
use crate::model::value::text::shell_words;
use crate::planner::spec::TargetName;
use crate::targets::host::folder::ContainerFolder;
use crate::targets::host::hardware::VISIBLE_DEVICES;
use crate::targets::host::host_batch::HostBatch;
use crate::targets::host::renderer::Preview;
use crate::targets::host::runtime::{Inference, Liveness, Runtime, WaitForEnd};
use crate::targets::runner::{RunnerOptions, runner};

const TICK: Duration = Duration::from_millis(25);

pub struct LocalRuntime;

impl Runtime for LocalRuntime {
    fn target(&self) -> TargetName {
        TargetName::Local
    }

    fn validate_on_server(&self, _: &HostBatch<'_>, _: &mut Diagnostics) -> Result<Box<dyn Preview>> {
        Ok(Box::new(CommandLines))
    }

    fn runner_options<'a>(&self, input: &'a str) -> RunnerOptions<'a> {
        RunnerOptions { work: None, input, report: None, is_container: false, crowded: false, log_rotates: false }
    }

    fn start(&self, container: ContainerFolder, _: Vec<String>, devices: &[String], log: File) -> Result<WaitForEnd> {
        match spawn_runner(&container, devices, log) {
            Ok(runner) => Ok(Box::new(move || wait_and_clear_up(runner, RunnerFiles(&container.folder)))),
            Err(error) => Err(Diagnostic::error(format!("cannot start `sh` for a container: {error}")).into()),
        }
    }

    fn look(&self, container: &ContainerFolder) -> Liveness {
        match Custody::of(container) {
            Custody::RunnerOrSupervisor => return Liveness::Alive,
            Custody::Nobody(orphan) if orphan.is_at_work() => {
                // The runner may have died after a run was cancelled, and before it had stopped that run.
                orphan.stop_cancelled_runs();
                return Liveness::Alive;
            }
            Custody::Nobody(orphan) => orphan.clear_up(),
            Custody::Untracked => {}
        }
        if container.is_held() { Liveness::Alive } else { Liveness::Ended }
    }

    fn inference(&self, container: &ContainerFolder, _: &str, is_alive: bool) -> Inference {
        let folder = container.folder.clone();
        Box::new(move |run| match run.state {
            _ if run.state.has_ended() => run,
            _ if was_stopped_as_orphan(RunnerFiles(&folder), run.member.index) => run.inferred_cancelled(),
            _ if is_alive => run,
            State::Queued | State::Starting => run.inferred(
                State::Failed,
                ReasonCode::ContainerFailed,
                "its runner ended before it started; see its log",
            ),
            _ => {
                run.inferred(State::Unknown, ReasonCode::OutcomeLost, "its runner was killed, or the machine restarted")
            }
        })
    }

    fn stop_orphaned_runs(&self, container: &ContainerFolder) -> bool {
        match Custody::of(container) {
            Custody::Nobody(orphan) => orphan.stop_cancelled_runs(),
            Custody::RunnerOrSupervisor | Custody::Untracked => false,
        }
    }

    fn stop_if_overdue(&self, container: &ContainerFolder, seconds: u64) {
        if let Custody::Nobody(orphan) = Custody::of(container) {
            orphan.kill_if_overdue(seconds);
        }
    }

    fn what_delete_removes(&self) -> &'static str {
        "its logs and scratch folders"
    }
}

fn was_stopped_as_orphan(files: RunnerFiles<'_>, run: usize) -> bool {
    files.is_marked_cancelled(run) && !live_attempts(files).iter().any(|attempt| attempt.run == run)
}

/// The runner gets the lock on its own file as its standard input, which a shell does not pass on to what it starts
/// in the background. It opens the file once more, without the lock, for all its processes to inherit.
/// The lock on the log is its output, which its subshells share.
fn spawn_runner(container: &ContainerFolder, devices: &[String], log: File) -> io::Result<Child> {
    let runner_file = RunnerFiles(&container.folder).runner();
    let lock = File::create(&runner_file)?;
    lock.lock()?;
    let [work, own_file, plan] =
        [&container.folder, &runner_file, &container.plan()].map(|path| shell_words([&*path.to_string_lossy()]));
    let mut command = Command::new("sh");
    let carrying = carry_variables(&mut command);
    let prelude = format!("sweep_work={work}; echo $$ >>{own_file}; exec 7<{own_file}; {carrying}. {plan}");
    command.args(["-c", runner(), "sweep", &prelude]);
    if !devices.is_empty() {
        command.env(VISIBLE_DEVICES, devices.join(","));
    }
    command.stdin(lock).stdout(log.try_clone()?).stderr(log).process_group(0).spawn()
}

/// As the end of a real container would, this ends what `setup` left in the background, and the runs of a runner
/// that was killed.
fn wait_and_clear_up(mut runner: Child, files: RunnerFiles<'_>) {
    // The runner is reaped only after its group is killed, so that its id cannot have gone to another process.
    let group = Pid::from_child(&runner);
    _ = retry_on_intr(|| waitid(WaitId::Pid(group), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT));
    _ = kill_process_group(group, Signal::KILL);
    _ = runner.wait();
    // The runner was alive a moment ago, so these ids are still its runs', whatever files those have closed.
    let mut attempts = files.unfinished_attempts();
    while !attempts.is_empty() {
        attempts.iter().for_each(|attempt| _ = kill_process_group(attempt.group, Signal::KILL));
        std::thread::sleep(TICK);
        attempts = live_attempts(files);
    }
    _ = fs::remove_file(files.runner());
}
