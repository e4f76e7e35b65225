//! The process that starts a local round's containers in turn. It outlives the terminal that made it.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

use super::folder::{Entry, Round, Settings, io_error};
use crate::error::{Diagnostic, Result};
use crate::render::runner;
use crate::target::interrupt;
use crate::value::text::shell_words;

const TICK: Duration = Duration::from_millis(25);

struct Running {
    runner: Child,
    _devices: Vec<File>,
}

/// Standard input is the round's lock, already held, which every runner inherits.
pub fn supervise(folder: &Path) -> Result<()> {
    // This fails only for the leader of a process group, which no terminal's signal reaches either.
    _ = rustix::process::setsid();
    interrupt::defer();
    let round = Round(folder.to_owned());
    let damaged = |error: serde_json::Error| Diagnostic::error(format!("{} is damaged: {error}", folder.display()));
    let settings: Settings = serde_json::from_str(&round.read(Round::SETTINGS)?).map_err(damaged)?;
    let failed = |error: io::Error| io_error(folder, &error);
    let lines = BufReader::new(File::open(folder.join(Round::CONTAINERS)).map_err(failed)?).lines();

    let mut running = Vec::new();
    'containers: for (index, line) in lines.enumerate() {
        let entry: Entry = serde_json::from_str(&line.map_err(failed)?).map_err(damaged)?;
        let devices = loop {
            if tend(&round, &mut running) {
                break 'containers;
            }
            if running.len() < settings.max_parallel
                && let Some(devices) = claim_devices(folder, &settings.devices, entry.gpus as usize).map_err(failed)?
            {
                break devices;
            }
            std::thread::sleep(TICK);
        };
        running.push(start(&round.container(index), &entry, devices).map_err(failed)?);
    }
    while !running.is_empty() {
        std::thread::sleep(TICK);
        tend(&round, &mut running);
    }
    Ok(())
}

/// Clears away the containers that have ended, and says whether the round has been cancelled.
fn tend(round: &Round, running: &mut Vec<Running>) -> bool {
    running.retain_mut(|container| {
        let has_ended = !matches!(container.runner.try_wait(), Ok(None));
        if has_ended {
            // As the end of a real container would, this ends what `setup` left in the background.
            _ = kill_process_group(Pid::from_child(&container.runner), Signal::KILL);
        }
        !has_ended
    });
    let is_cancelled = round.cancelled().iter().any(|word| word == "all");
    is_cancelled || (interrupt::happened() && round.cancel("all").is_ok())
}

/// Locks devices against the other containers of this and every other launch: all that are wanted, or none.
fn claim_devices(round: &Path, devices: &[String], wanted: usize) -> io::Result<Option<Vec<(String, File)>>> {
    let launches = round.ancestors().nth(2).unwrap_or(round);
    let mut claimed = Vec::new();
    for device in devices {
        if claimed.len() < wanted {
            let lock = File::create(launches.join(format!(".gpu-{}", crate::value::text::slug(device))))?;
            claimed.extend(lock.try_lock().is_ok().then(|| (device.clone(), lock)));
        }
    }
    Ok((claimed.len() == wanted).then_some(claimed))
}

fn start(folder: &Path, entry: &Entry, devices: Vec<(String, File)>) -> io::Result<Running> {
    fs::create_dir(folder)?;
    fs::write(folder.join("plan"), &entry.plan)?;
    let log = File::options().append(true).create(true).open(folder.join("log"))?;
    // Whoever follows the log reads on for as long as someone can write to it.
    log.lock()?;
    let (names, locks): (Vec<String>, Vec<File>) = devices.into_iter().unzip();
    let work = shell_words([&*folder.to_string_lossy()]);
    let mut command = Command::new("sh");
    command.args(["-c", runner(), "sweep", &format!("sweep_work={work}; . {work}/plan")]);
    if !names.is_empty() {
        command.env("CUDA_VISIBLE_DEVICES", names.join(","));
    }
    let runner = command.stdout(log.try_clone()?).stderr(log).process_group(0).spawn()?;
    Ok(Running { runner, _devices: locks })
}
