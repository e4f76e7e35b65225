//! The process that starts a round's containers in turn. It outlives the terminal that made it.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;
use std::time::Duration;

use sha2::{Digest, Sha256};

use super::folder::{BatchFolder, Container, ContainerEntry, Settings, io_error, write_whole};
use super::runtime::Runtime;
use crate::model::error::{Diagnostic, Result};
use crate::model::value::hex;
use crate::model::value::text::slug;
use crate::targets::interrupt;

const TICK: Duration = Duration::from_millis(25);

/// Standard input is the round's lock, already held.
pub fn supervise(runtime: &dyn Runtime, folder: &Path) -> Result<()> {
    // This fails only for the leader of a process group, which no terminal's signal reaches either.
    _ = rustix::process::setsid();
    interrupt::defer();
    // `apply` waits for this line.
    _ = writeln!(io::stdout());
    let batch_folder = BatchFolder(folder.to_owned());
    let damaged = |error: serde_json::Error| Diagnostic::error(format!("{} is damaged: {error}", folder.display()));
    let settings: Settings = serde_json::from_str(&batch_folder.read(BatchFolder::SETTINGS)?).map_err(damaged)?;
    let failed = |error: io::Error| io_error(folder, &error);
    let lines = BufReader::new(File::open(folder.join(BatchFolder::CONTAINERS)).map_err(failed)?).lines();
    let (launches, header) = (folder.ancestors().nth(2).unwrap_or(folder), batch_folder.header()?);
    let sweep = header.one_off.is_none().then_some(header.sweep.as_str());

    let mut running = Vec::new();
    'containers: for (index, line) in lines.enumerate() {
        let entry: ContainerEntry = serde_json::from_str(&line.map_err(failed)?).map_err(damaged)?;
        let claim = loop {
            if tend(&batch_folder, &mut running) {
                break 'containers;
            }
            if running.len() < settings.max_parallel
                && let Some(claim) = Claim::take(launches, sweep, &settings, entry.gpus as usize).map_err(failed)?
            {
                break claim;
            }
            std::thread::sleep(TICK);
        };
        running.push(start(runtime, batch_folder.container(index), entry, claim)?);
    }
    while !running.is_empty() {
        std::thread::sleep(TICK);
        tend(&batch_folder, &mut running);
    }
    Ok(())
}

/// Clears away the containers that have ended, and says whether the round has been cancelled.
fn tend(batch_folder: &BatchFolder, running: &mut Vec<JoinHandle<()>>) -> bool {
    running.retain(|keeper| !keeper.is_finished());
    batch_folder.is_cancelled() || (interrupt::happened() && batch_folder.cancel("all").is_ok())
}

/// What a container holds against those of every launch on this machine, until it is dropped.
struct Claim {
    devices: Vec<String>,
    _locks: Vec<File>,
}

impl Claim {
    /// One of the sweep's `max_parallel` places and `gpus` devices, or nothing if they are not all free.
    /// A one-off is no part of a sweep, and waits for no place.
    fn take(launches: &Path, sweep: Option<&str>, settings: &Settings, gpus: usize) -> io::Result<Option<Self>> {
        // Places are counted for each target, and devices for all.
        let all_targets = launches.parent().unwrap_or(launches);
        let lock = |path: PathBuf| {
            let file = File::create(path)?;
            io::Result::Ok(file.try_lock().is_ok().then_some(file))
        };
        let (mut devices, mut locks) = (Vec::new(), Vec::new());
        if let Some(sweep) = sweep.map(|sweep| hex(&Sha256::digest(sweep)[..8])) {
            let mut slots =
                (0..settings.max_parallel).map(|slot| lock(launches.join(format!(".place-{sweep}-{slot}"))));
            let Some(slot) = slots.find_map(io::Result::transpose).transpose()? else { return Ok(None) };
            locks.push(slot);
        }
        for device in &settings.devices {
            if devices.len() < gpus
                && let Some(held) = lock(all_targets.join(format!(".gpu-{}", slug(device))))?
            {
                devices.push(device.clone());
                locks.push(held);
            }
        }
        Ok((devices.len() == gpus).then_some(Self { devices, _locks: locks }))
    }
}

fn start(runtime: &dyn Runtime, container: Container, entry: ContainerEntry, claim: Claim) -> Result<JoinHandle<()>> {
    let log = fs::create_dir(&container.folder)
        .and_then(|()| File::options().append(true).create(true).open(container.log()))
        .and_then(|log| log.lock().map(|()| log))
        .map_err(|error| io_error(&container.folder, &error))?;
    write_whole(&container.plan(), entry.plan.as_bytes())?;
    let see_out = runtime.start(container, entry.options, &claim.devices, log)?;
    let keeper = std::thread::Builder::new().spawn(move || {
        see_out();
        drop(claim);
    });
    Ok(keeper.map_err(|error| Diagnostic::error(format!("cannot watch over a container: {error}")))?)
}
