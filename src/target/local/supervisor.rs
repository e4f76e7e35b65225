//! The process that starts a local round's containers in turn. It outlives the terminal that made it.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use sha2::{Digest, Sha256};

use super::folder::{Container, Entry, Round, Settings, io_error};
use super::machine::VISIBLE_DEVICES;
use crate::error::{Diagnostic, Result};
use crate::render::runner;
use crate::target::interrupt;
use crate::value::hex;
use crate::value::text::{shell_words, slug};

const TICK: Duration = Duration::from_millis(25);

struct Running {
    runner: Child,
    container: Container,
    _claim: Claim,
}

/// Standard input is the round's lock, already held, which every runner inherits.
pub fn supervise(folder: &Path) -> Result<()> {
    // This fails only for the leader of a process group, which no terminal's signal reaches either.
    _ = rustix::process::setsid();
    interrupt::defer();
    // `apply` waits for this line.
    _ = writeln!(io::stdout());
    let round = Round(folder.to_owned());
    let damaged = |error: serde_json::Error| Diagnostic::error(format!("{} is damaged: {error}", folder.display()));
    let settings: Settings = serde_json::from_str(&round.read(Round::SETTINGS)?).map_err(damaged)?;
    let failed = |error: io::Error| io_error(folder, &error);
    let lines = BufReader::new(File::open(folder.join(Round::CONTAINERS)).map_err(failed)?).lines();
    let (launches, sweep) = (folder.ancestors().nth(2).unwrap_or(folder), round.header()?.sweep);

    let mut running = Vec::new();
    'containers: for (index, line) in lines.enumerate() {
        let entry: Entry = serde_json::from_str(&line.map_err(failed)?).map_err(damaged)?;
        let claim = loop {
            if tend(&round, &mut running) {
                break 'containers;
            }
            if running.len() < settings.max_parallel
                && let Some(claim) = Claim::take(launches, &sweep, &settings, entry.gpus as usize).map_err(failed)?
            {
                break claim;
            }
            std::thread::sleep(TICK);
        };
        let started = start(round.container(index), &entry, claim);
        running
            .push(started.map_err(|error| Diagnostic::error(format!("cannot start `sh` for a container: {error}")))?);
    }
    while !running.is_empty() {
        std::thread::sleep(TICK);
        tend(&round, &mut running);
    }
    Ok(())
}

/// Clears away the containers that have ended, and says whether the round has been cancelled.
fn tend(round: &Round, running: &mut Vec<Running>) -> bool {
    running.retain_mut(|Running { runner, container, .. }| {
        let has_ended = !matches!(runner.try_wait(), Ok(None));
        if has_ended {
            // As the end of a real container would, this ends what `setup` left in the background, and
            // the runs of a runner that was killed.
            _ = kill_process_group(Pid::from_child(runner), Signal::KILL);
            container.unfinished().for_each(|group| _ = kill_process_group(group, Signal::KILL));
        }
        !has_ended
    });
    let is_cancelled = round.cancelled().iter().any(|word| word == "all");
    is_cancelled || (interrupt::happened() && round.cancel("all").is_ok())
}

/// What a container holds against those of every launch on this machine, until it is dropped.
struct Claim {
    devices: Vec<String>,
    _locks: Vec<File>,
}

impl Claim {
    /// One of the sweep's `max_parallel` places and `gpus` devices, or nothing if they are not all free.
    fn take(launches: &Path, sweep: &str, settings: &Settings, gpus: usize) -> io::Result<Option<Self>> {
        let lock = |name: String| {
            let file = File::create(launches.join(name))?;
            io::Result::Ok(file.try_lock().is_ok().then_some(file))
        };
        let sweep = hex(&Sha256::digest(sweep)[..8]);
        let mut places = (0..settings.max_parallel).map(|place| lock(format!(".place-{sweep}-{place}")));
        let Some(place) = places.find_map(io::Result::transpose).transpose()? else { return Ok(None) };
        let (mut devices, mut locks) = (Vec::new(), vec![place]);
        for device in &settings.devices {
            if devices.len() < gpus
                && let Some(held) = lock(format!(".gpu-{}", slug(device)))?
            {
                devices.push(device.clone());
                locks.push(held);
            }
        }
        Ok((devices.len() == gpus).then_some(Self { devices, _locks: locks }))
    }
}

fn start(container: Container, entry: &Entry, claim: Claim) -> io::Result<Running> {
    fs::create_dir(&container.0)?;
    let log = File::options().append(true).create(true).open(container.log())?;
    log.lock()?;
    fs::write(container.plan(), &entry.plan)?;
    let [work, plan] = [&container.0, &container.plan()].map(|path| shell_words([&*path.to_string_lossy()]));
    let mut command = Command::new("sh");
    command.args(["-c", runner(), "sweep", &format!("sweep_work={work}; . {plan}")]);
    if !claim.devices.is_empty() {
        command.env(VISIBLE_DEVICES, claim.devices.join(","));
    }
    let runner = command.stdout(log.try_clone()?).stderr(log).process_group(0).spawn()?;
    Ok(Running { runner, container, _claim: claim })
}
