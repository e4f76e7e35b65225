//! Writes a round's folder and starts its supervisor.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::process::{Command, Stdio};

use super::folder::{Entry, Round, Settings, io_error, write_whole};
use super::machine::{self, VISIBLE_DEVICES};
use crate::error::{Diagnostic, Result};
use crate::plan::Launch;
use crate::project::SecretValues;
use crate::render::{Host, Script};
use crate::run::Member;

/// The devices that the launch's containers share. Looking for them is slow, so it is done only if they are wanted.
pub fn devices(launch: &Launch) -> Vec<String> {
    if launch.plan.runs.iter().all(|placed| placed.devices.is_empty()) {
        return Vec::new();
    }
    let env = Script::new(launch).shared_env();
    machine::devices(env.into_iter().find(|(name, _)| *name == VISIBLE_DEVICES).map(|(_, value)| value))
}

/// Only one command at a time may call this.
pub fn start(folder: &Path, launch: &Launch, secrets: &SecretValues) -> Result<()> {
    let round = Round::new(folder, launch.header.round);
    DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(|error| io_error(folder, &error))?;
    if round.0.join(Round::HEADER).exists() {
        let error = Diagnostic::error(format!("another command has just started `{}`", launch.header.id));
        return Err(error.hint(format!("see `sweep status {}`", launch.header.id)).into());
    }
    // A round with no header is what a killed command left, and nothing of it has run.
    _ = fs::remove_dir_all(&round.0);
    fs::create_dir(&round.0).map_err(|error| io_error(&round.0, &error))?;
    fill_and_spawn(&round, launch, secrets)
        .inspect_err(|_| _ = fs::remove_dir_all(if launch.header.round == 0 { folder } else { &round.0 }))
}

fn fill_and_spawn(round: &Round, launch: &Launch, secrets: &SecretValues) -> Result<()> {
    let (plan, failed) = (&launch.plan, |error: io::Error| io_error(&round.0, &error));
    let max_parallel = plan.spec.max_parallel.as_ref().map_or(1, |limit| limit.value);
    let at_once = max_parallel.min(plan.containers.len());
    let settings = Settings { max_parallel, devices: devices(launch) };
    let input = round.0.join(Round::INPUT);
    fs::create_dir(&input).map_err(failed)?;
    let host =
        Host { work: None, input: &input.to_string_lossy(), report: None, is_container: false, crowded: at_once > 1 };

    let mut script = Script::new(launch);
    let mut containers = BufWriter::new(File::create(round.0.join(Round::CONTAINERS)).map_err(failed)?);
    let (mut members, own_cpus) = (String::new(), machine::millicpus() / at_once as u64);
    for container in &plan.containers {
        let node = &plan.shape_of(container).resources;
        let has_gpus = !settings.devices.is_empty();
        let mut text = String::new();
        let millicpus = node.cpu.map_or(own_cpus, |cpu| cpu.0.min(own_cpus));
        script.write_settings(container, &host, if has_gpus { node.gpu } else { 0 }, Some(millicpus), &mut text);
        text.push('\n');
        let mut env = script.shared_env();
        env.retain(|(name, _)| *name != VISIBLE_DEVICES || !has_gpus);
        Script::write_exports(&env, &mut text);
        script.write_runs(container, '\n', &mut text)?;
        let entry = Entry { gpus: if has_gpus { plan.devices_used(container) } else { 0 }, plan: text + "\n" };
        serde_json::to_writer(&mut containers, &entry)
            .map_err(io::Error::from)
            .and_then(|()| writeln!(containers))
            .map_err(failed)?;
        Member::write_line(container.runs.iter().map(|&position| launch.members[position]), &mut members);
        members.push('\n');
    }
    containers.flush().map_err(failed)?;

    let lock = File::create(round.0.join(Round::LOCK)).map_err(failed)?;
    lock.lock().map_err(failed)?;
    let settings = serde_json::to_string(&settings).unwrap_or_default();
    for (name, text) in [
        (Round::MEMBERS, &members),
        (Round::RECIPE, &launch.recipe),
        (Round::SETTINGS, &settings),
        (Round::HEADER, &launch.header.to_json()),
    ] {
        write_whole(&round.0.join(name), text.as_bytes())?;
    }
    let project = launch.header.project.as_deref().unwrap_or(Path::new("."));
    let errors = File::create(round.0.join(super::SUPERVISOR_LOG)).map_err(failed)?;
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
