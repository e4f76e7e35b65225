//! Writes a round's folder and starts its supervisor.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use super::folder::{BatchFolder, ContainerEntry, Settings, io_error, make_open_folder, write_whole};
use super::hardware;
use super::runtime::{Placement, Runtime};
use crate::engine::project::make_private_folder;
use crate::model::error::{Diagnostic, Result};
use crate::model::run::Member;
use crate::planner::plan::Batch;
use crate::targets::Submission;
use crate::targets::runner::{RunnerOptions, Script};

/// Only one command at a time may call this.
pub fn start(
    runtime: &dyn Runtime,
    batch_folder: &BatchFolder,
    submission: &Submission<'_>,
    devices: &[String],
) -> Result<()> {
    let (folder, batch) = (batch_folder.launch_folder(), submission.batch);
    make_private_folder(folder).map_err(|error| io_error(folder, &error))?;
    if batch_folder.0.join(BatchFolder::HEADER).exists() {
        let error = Diagnostic::error(format!("another command has just started `{}`", batch.header.id));
        return Err(error.hint(format!("see `sweep status {}`", batch.header.id)).into());
    }
    // A round with no header is what a killed command left, and nothing of it has run.
    _ = fs::remove_dir_all(&batch_folder.0);
    fs::create_dir(&batch_folder.0).map_err(|error| io_error(&batch_folder.0, &error))?;
    write_containers(runtime, batch_folder, batch, devices)
        .and_then(|()| describe_and_spawn(batch_folder, submission, devices))
        .inspect_err(|_| _ = fs::remove_dir_all(if batch.header.batch == 0 { folder } else { &batch_folder.0 }))
}

fn write_containers(
    runtime: &dyn Runtime,
    batch_folder: &BatchFolder,
    batch: &Batch,
    devices: &[String],
) -> Result<()> {
    let (plan, failed) = (&batch.plan, |error: io::Error| io_error(&batch_folder.0, &error));
    let placement = Placement { batch_folder, batch, has_gpus: !devices.is_empty() };
    let (at_once, has_gpus, input) = (placement.at_once(), placement.has_gpus, batch_folder.0.join(BatchFolder::INPUT));
    make_open_folder(&input, 0o755).map_err(failed)?;
    let input = input.to_string_lossy();
    let options = RunnerOptions { crowded: at_once > 1, ..runtime.runner_options(&input) };
    runtime.prepare(&placement)?;

    let mut script = Script::new(batch);
    let mut containers = BufWriter::new(File::create(batch_folder.0.join(BatchFolder::CONTAINERS)).map_err(failed)?);
    let (mut members, own_cpus) = (String::new(), hardware::millicpus() / at_once as u64);
    for container in &plan.containers {
        let node = &plan.shape_of(container).resources;
        let mut text = String::new();
        let millicpus = node.cpu.map_or(own_cpus, |cpu| cpu.0.min(own_cpus));
        script.write_settings(container, &options, if has_gpus { node.gpu } else { 0 }, Some(millicpus), &mut text);
        // A real container has its variables before its entrypoint starts.
        if !options.is_container {
            text.push('\n');
            Script::write_exports(&placement.without_devices(script.shared_env()), &mut text);
        }
        script.write_runs(container, '\n', &mut text)?;
        let gpus = if has_gpus { plan.devices_used(container) } else { 0 };
        let entry = ContainerEntry { gpus, plan: text + "\n", options: runtime.options(&placement, container) };
        serde_json::to_writer(&mut containers, &entry)
            .map_err(io::Error::from)
            .and_then(|()| writeln!(containers))
            .map_err(failed)?;
        Member::write_line(container.runs.iter().map(|&position| batch.members[position]), &mut members);
        members.push('\n');
    }
    containers.flush().map_err(failed)?;
    Ok(write_whole(&batch_folder.0.join(BatchFolder::MEMBERS), members.as_bytes())?)
}

fn describe_and_spawn(batch_folder: &BatchFolder, submission: &Submission<'_>, devices: &[String]) -> Result<()> {
    let (Submission { batch, secrets, .. }, failed) =
        (submission, |error: io::Error| io_error(&batch_folder.0, &error));
    let settings = Settings { max_parallel: super::max_parallel(batch), devices: devices.to_vec() };
    let lock = File::create(batch_folder.0.join(BatchFolder::LOCK)).map_err(failed)?;
    lock.lock().map_err(failed)?;
    let settings = serde_json::to_string(&settings).unwrap_or_default();
    for (name, text) in [
        (BatchFolder::RECIPE, &batch.recipe),
        (BatchFolder::SETTINGS, &settings),
        (BatchFolder::HEADER, &batch.header.to_json()),
    ] {
        write_whole(&batch_folder.0.join(name), text.as_bytes())?;
    }
    let project = batch.header.project.as_deref().unwrap_or(Path::new("."));
    let errors = File::create(batch_folder.0.join(BatchFolder::SUPERVISOR_LOG)).map_err(failed)?;
    let mut supervisor = Command::new(std::env::current_exe().map_err(failed)?);
    supervisor
        .arg("supervise")
        .arg(&batch_folder.0)
        .current_dir(project)
        .stdin(lock)
        .stdout(Stdio::piped())
        .stderr(errors);
    let supervisor = supervisor
        .envs(secrets.iter())
        .spawn()
        .map_err(|error| Diagnostic::error(format!("cannot start the runs in {}: {error}", project.display())))?;
    // Until it says that it has left this terminal, closing the terminal would end it.
    _ = supervisor.stdout.map(|mut said| said.read(&mut [0]));
    Ok(())
}
