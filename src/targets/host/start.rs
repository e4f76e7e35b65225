//! Writes a batch's folder and starts its supervisor.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use super::folder::{BatchFolder, ContainerEntry, Settings, io_error, make_open_folder, write_whole};
use super::hardware;
use super::home::make_private_folder;
use super::host_batch::HostBatch;
use super::runtime::Runtime;
use super::submit_lock::SubmitLock;
use crate::model::error::{Diagnostic, ErrorKind, Result};
use crate::model::run::Member;
use crate::model::secret_values::SecretValues;
use crate::targets::runner::{Hardware, RunnerOptions, Script};

pub fn start(
    runtime: &dyn Runtime,
    host_batch: &HostBatch<'_>,
    devices: Vec<String>,
    secrets: &SecretValues,
    supervisor: &Path,
    _: &SubmitLock,
) -> Result<()> {
    let (batch_folder, header) = (&host_batch.batch_folder, &host_batch.batch.header);
    let launch_folder = batch_folder.launch_folder();
    if batch_folder.is_committed() {
        return Err(Diagnostic::error(format!("another command has just started `{}`", header.id))
            .kind(ErrorKind::Conflict)
            .hint(format!("see `sweep status {}`", header.id))
            .into());
    }
    make_private_folder(launch_folder).map_err(|error| io_error(launch_folder, &error))?;
    // A folder that was never committed is what a killed command left, and nothing of it has run.
    _ = fs::remove_dir_all(&batch_folder.0);
    fs::create_dir(&batch_folder.0).map_err(|error| io_error(&batch_folder.0, &error))?;
    let started = write_containers(runtime, host_batch)
        .and_then(|()| write_description(host_batch, devices))
        .and_then(|()| start_supervisor(supervisor, host_batch, secrets));
    if started.is_err() {
        _ = fs::remove_dir_all(if header.batch.number == 0 { launch_folder } else { &batch_folder.0 });
    }
    started
}

fn write_containers(runtime: &dyn Runtime, host_batch: &HostBatch<'_>) -> Result<()> {
    let HostBatch { batch_folder, batch, has_gpus } = host_batch;
    let (plan, failed) = (&batch.plan, |error: io::Error| io_error(&batch_folder.0, &error));
    let (at_once, input) = (host_batch.at_once(), batch_folder.0.join(BatchFolder::INPUT));
    make_open_folder(&input, 0o755).map_err(failed)?;
    write_code(host_batch, &input)?;
    let input = input.to_string_lossy();
    let options = RunnerOptions { crowded: at_once > 1, ..runtime.runner_options(&input) };
    let start_options = runtime.prepare(host_batch)?;

    let mut script = Script::new(batch);
    let mut containers = BufWriter::new(File::create(batch_folder.0.join(BatchFolder::CONTAINERS)).map_err(failed)?);
    let (mut members, own_cpus) = (String::new(), hardware::millicpus() / at_once as u64);
    for container in &plan.containers {
        let node = &plan.shape_of(container).resources;
        let mut text = String::new();
        let millicpus = node.cpu.map_or(own_cpus, |cpu| cpu.0.min(own_cpus));
        let gpus = if *has_gpus { plan.devices_used(container) } else { 0 };
        let hardware = Hardware { gpu_thousandths: gpus * 1000, millicpus: Some(millicpus) };
        script.write_settings(container, &options, hardware, &mut text);
        text += script.parts(&options);
        // A real container has its variables before its entrypoint starts.
        if !options.is_container {
            text.push('\n');
            Script::write_exports(&host_batch.without_devices(script.shared_env()), &mut text);
        }
        script.write_runs(container, '\n', &mut text)?;
        let offer = container.recipient.map(|recipient| script.message(container, recipient)).transpose()?;
        let entry = ContainerEntry { gpus, plan: text + "\n", options: start_options(container), offer };
        serde_json::to_writer(&mut containers, &entry).map_err(|error| failed(error.into()))?;
        writeln!(containers).map_err(failed)?;
        Member::write_line(container.runs.iter().map(|&position| batch.members[position]), &mut members);
        members.push('\n');
    }
    containers.flush().map_err(failed)?;
    Ok(write_whole(&batch_folder.0.join(BatchFolder::MEMBERS), members.as_bytes())?)
}

/// The snapshot's name in a batch's input folder.
pub const ARCHIVE: &str = "code.tar.gz";

/// Writes the snapshot for the runner to unpack, or else what it checks the project's files against.
fn write_code(HostBatch { batch_folder, batch, .. }: &HostBatch<'_>, input: &Path) -> Result<(), Diagnostic> {
    let first = BatchFolder::new(batch_folder.launch_folder(), 0).0.join(BatchFolder::INPUT).join(ARCHIVE);
    if let Some(archive) = &batch.snapshot {
        return write_whole(&input.join(ARCHIVE), archive);
    }
    if first.exists() {
        // A search has a batch for each run, so a copy is made only where the file system has no links.
        let copy = || write_whole(&input.join(ARCHIVE), &fs::read(&first).map_err(|error| io_error(&first, &error))?);
        return fs::hard_link(&first, input.join(ARCHIVE)).or_else(|_| copy());
    }
    write_whole(&input.join("code.sha256"), batch.code_checksums().as_bytes())
}

fn write_description(host_batch: &HostBatch<'_>, devices: Vec<String>) -> Result<()> {
    let batch = host_batch.batch;
    let settings = Settings { max_parallel: host_batch.max_parallel(), devices, grace: batch.plan.spec.grace.0 };
    if batch.plan.hands_over() {
        let containers = batch.plan.containers.iter().enumerate();
        let recipients: BTreeMap<_, _> = containers.filter_map(|(index, own)| Some((index, own.recipient?))).collect();
        let text = serde_json::to_vec(&recipients).unwrap_or_default();
        write_whole(&host_batch.batch_folder.0.join(BatchFolder::RECIPIENTS), &text)?;
    }
    for (name, text) in [
        (BatchFolder::RECIPE, &batch.recipe),
        (BatchFolder::SETTINGS, &serde_json::to_string(&settings).unwrap_or_default()),
        (BatchFolder::PENDING_HEADER, &batch.header.to_json()),
    ] {
        write_whole(&host_batch.batch_folder.0.join(name), text.as_bytes())?;
    }
    Ok(())
}

/// Returns once the supervisor has left this terminal and committed the batch.
fn start_supervisor(program: &Path, host_batch: &HostBatch<'_>, secrets: &SecretValues) -> Result<()> {
    let batch_folder = &host_batch.batch_folder;
    let project = host_batch.batch.header.project.as_deref().unwrap_or(Path::new("."));
    let failed = |error: io::Error| io_error(&batch_folder.0, &error);
    let cannot_start = |why: &str| Diagnostic::error(format!("cannot start the runs in {}: {why}", project.display()));

    let lock = File::create(batch_folder.0.join(BatchFolder::LOCK)).map_err(failed)?;
    lock.lock().map_err(failed)?;
    let errors = File::create(batch_folder.0.join(BatchFolder::SUPERVISOR_LOG)).map_err(failed)?;
    let mut supervisor = Command::new(program)
        .arg("supervise")
        .arg(&batch_folder.0)
        .current_dir(project)
        .envs(secrets.iter())
        .stdin(lock)
        .stdout(Stdio::piped())
        .stderr(errors)
        .spawn()
        .map_err(|error| cannot_start(&error.to_string()))?;
    if let Some(mut output) = supervisor.stdout.take() {
        _ = output.read_exact(&mut [0]);
    }
    if !batch_folder.is_committed() {
        _ = supervisor.kill();
        _ = supervisor.wait();
        let why = batch_folder.supervisor_error().unwrap_or_else(|| "their supervisor ended at once".to_owned());
        return Err(cannot_start(&why).into());
    }
    // Otherwise a program that submits many batches would collect a zombie for each.
    _ = std::thread::Builder::new().spawn(move || supervisor.wait());
    Ok(())
}
