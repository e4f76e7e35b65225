//! Writes a round's folder and starts its supervisor.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use super::folder::{Entry, Round, Settings, io_error, make_open_folder, write_whole};
use super::hardware;
use super::runtime::{Placement, Runtime};
use crate::engine::project::make_private_folder;
use crate::model::error::{Diagnostic, Result};
use crate::model::run::Member;
use crate::planner::plan::Launch;
use crate::targets::Submission;
use crate::targets::runner::{Host, Script};

/// Only one command at a time may call this.
pub fn start(runtime: &dyn Runtime, round: &Round, submission: &Submission<'_>, devices: &[String]) -> Result<()> {
    let (folder, launch) = (round.launch(), submission.launch);
    make_private_folder(folder).map_err(|error| io_error(folder, &error))?;
    if round.0.join(Round::HEADER).exists() {
        let error = Diagnostic::error(format!("another command has just started `{}`", launch.header.id));
        return Err(error.hint(format!("see `sweep status {}`", launch.header.id)).into());
    }
    // A round with no header is what a killed command left, and nothing of it has run.
    _ = fs::remove_dir_all(&round.0);
    fs::create_dir(&round.0).map_err(|error| io_error(&round.0, &error))?;
    write_containers(runtime, round, launch, devices)
        .and_then(|()| describe_and_spawn(round, submission, devices))
        .inspect_err(|_| _ = fs::remove_dir_all(if launch.header.round == 0 { folder } else { &round.0 }))
}

fn write_containers(runtime: &dyn Runtime, round: &Round, launch: &Launch, devices: &[String]) -> Result<()> {
    let (plan, failed) = (&launch.plan, |error: io::Error| io_error(&round.0, &error));
    let placement = Placement { round, launch, has_gpus: !devices.is_empty() };
    let (at_once, has_gpus, input) = (placement.at_once(), placement.has_gpus, round.0.join(Round::INPUT));
    make_open_folder(&input, 0o755).map_err(failed)?;
    let input = input.to_string_lossy();
    let host = Host { crowded: at_once > 1, ..runtime.host(&input) };
    runtime.prepare(&placement)?;

    let mut script = Script::new(launch);
    let mut containers = BufWriter::new(File::create(round.0.join(Round::CONTAINERS)).map_err(failed)?);
    let (mut members, own_cpus) = (String::new(), hardware::millicpus() / at_once as u64);
    for container in &plan.containers {
        let node = &plan.shape_of(container).resources;
        let mut text = String::new();
        let millicpus = node.cpu.map_or(own_cpus, |cpu| cpu.0.min(own_cpus));
        script.write_settings(container, &host, if has_gpus { node.gpu } else { 0 }, Some(millicpus), &mut text);
        // A real container has its variables before its entrypoint starts.
        if !host.is_container {
            text.push('\n');
            Script::write_exports(&placement.without_devices(script.shared_env()), &mut text);
        }
        script.write_runs(container, '\n', &mut text)?;
        let gpus = if has_gpus { plan.devices_used(container) } else { 0 };
        let entry = Entry { gpus, plan: text + "\n", options: runtime.options(&placement, container) };
        serde_json::to_writer(&mut containers, &entry)
            .map_err(io::Error::from)
            .and_then(|()| writeln!(containers))
            .map_err(failed)?;
        Member::write_line(container.runs.iter().map(|&position| launch.members[position]), &mut members);
        members.push('\n');
    }
    containers.flush().map_err(failed)?;
    Ok(write_whole(&round.0.join(Round::MEMBERS), members.as_bytes())?)
}

fn describe_and_spawn(round: &Round, submission: &Submission<'_>, devices: &[String]) -> Result<()> {
    let (Submission { launch, secrets, .. }, failed) = (submission, |error: io::Error| io_error(&round.0, &error));
    let settings = Settings { max_parallel: super::max_parallel(launch), devices: devices.to_vec() };
    let lock = File::create(round.0.join(Round::LOCK)).map_err(failed)?;
    lock.lock().map_err(failed)?;
    let settings = serde_json::to_string(&settings).unwrap_or_default();
    for (name, text) in
        [(Round::RECIPE, &launch.recipe), (Round::SETTINGS, &settings), (Round::HEADER, &launch.header.to_json())]
    {
        write_whole(&round.0.join(name), text.as_bytes())?;
    }
    let project = launch.header.project.as_deref().unwrap_or(Path::new("."));
    let errors = File::create(round.0.join(Round::SUPERVISOR_LOG)).map_err(failed)?;
    let mut supervisor = Command::new(std::env::current_exe().map_err(failed)?);
    supervisor.arg("supervise").arg(&round.0).current_dir(project).stdin(lock).stdout(Stdio::piped()).stderr(errors);
    let supervisor = supervisor
        .envs(secrets.iter())
        .spawn()
        .map_err(|error| Diagnostic::error(format!("cannot start the runs in {}: {error}", project.display())))?;
    // Until it says that it has left this terminal, closing the terminal would end it.
    _ = supervisor.stdout.map(|mut said| said.read(&mut [0]));
    Ok(())
}
