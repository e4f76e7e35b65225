//! Keeps two containers from getting the same GPU, or the same one of a sweep's `max_parallel` slots.
//!
//! Each GPU and slot has a file. The supervisor locks it while its container runs, and writes the container's name
//! into it. If the supervisor is killed the lock goes, but the name keeps the claim for as long as the container lives.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::folder::{BatchFolder, ContainerFolder, Settings};
use super::runtime::{Liveness, RuntimeOf};
use crate::model::run::Header;
use crate::model::value::hex;
use crate::model::value::text::slug;

/// Looking at a container may take a call to its engine, so one that was alive counts as alive for this long.
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(1);

/// The slot and the GPUs that one container holds. No container of any launch on this machine can take them meanwhile.
pub struct Claim {
    pub devices: Vec<String>,
    _locks: Vec<File>,
}

/// The content of a claim's file, which is a stored format. Release 0.1 leaves the file empty.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Holder {
    /// The batch's folder, beneath the state directory.
    batch_folder: PathBuf,
    container: usize,
    /// This tells the launch from a later one that has its id.
    created: i64,
}

/// Takes the claims for the containers of one batch.
pub struct Claimant<'a> {
    state_dir: &'a Path,
    /// The folder with the target's launches.
    launches: &'a Path,
    header: &'a Header,
    settings: &'a Settings,
    runtime_of: &'a RuntimeOf<'a>,
    last_seen_alive: HashMap<Holder, Instant>,
}

impl<'a> Claimant<'a> {
    pub fn new(launches: &'a Path, header: &'a Header, settings: &'a Settings, runtime_of: &'a RuntimeOf<'a>) -> Self {
        let state_dir = launches.parent().unwrap_or(launches);
        Self { state_dir, launches, header, settings, runtime_of, last_seen_alive: HashMap::new() }
    }

    /// Takes a slot and `gpus` devices, or nothing if they are not all free.
    /// Slots are counted for each target, and devices for all targets together.
    pub fn try_take(&mut self, container: &ContainerFolder, gpus: usize) -> io::Result<Option<Claim>> {
        let (mut devices, mut locks) = (Vec::new(), Vec::new());
        // A one-off is no part of a sweep, so it needs no slot.
        if self.header.one_off.is_none() {
            let Some(slot) = self.lock_slot()? else { return Ok(None) };
            locks.push(slot);
        }
        for device in &self.settings.devices {
            if devices.len() < gpus
                && let Some(lock) = self.lock_if_free(&self.state_dir.join(format!(".gpu-{}", slug(device))))?
            {
                devices.push(device.clone());
                locks.push(lock);
            }
        }
        if devices.len() < gpus {
            return Ok(None);
        }
        let folder = &container.batch_folder.0;
        let batch_folder = folder.strip_prefix(self.state_dir).unwrap_or(folder).to_owned();
        let name =
            serde_json::to_vec(&Holder { batch_folder, container: container.index, created: self.header.created })?;
        locks.iter().try_for_each(|lock| lock.write_all_at(&name, 0))?;
        Ok(Some(Claim { devices, _locks: locks }))
    }

    fn lock_slot(&mut self) -> io::Result<Option<File>> {
        let sweep = hex(&Sha256::digest(&self.header.sweep)[..8]);
        for slot in 0..self.settings.max_parallel {
            if let Some(lock) = self.lock_if_free(&self.launches.join(format!(".place-{sweep}-{slot}")))? {
                return Ok(Some(lock));
            }
        }
        Ok(None)
    }

    /// Locks the file and empties it, unless another container still holds the claim.
    fn lock_if_free(&mut self, path: &Path) -> io::Result<Option<File>> {
        let mut file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        if file.try_lock().is_err() {
            return Ok(None);
        }
        let mut name = Vec::new();
        if file.read_to_end(&mut name)? == 0 {
            return Ok(Some(file));
        }
        if serde_json::from_slice(&name).is_ok_and(|holder| self.still_holds(holder)) {
            return Ok(None);
        }
        file.set_len(0)?;
        Ok(Some(file))
    }

    fn still_holds(&mut self, holder: Holder) -> bool {
        if self.last_seen_alive.get(&holder).is_some_and(|seen| seen.elapsed() < LOOK_AGAIN_AFTER) {
            return true;
        }
        let batch_folder = BatchFolder(self.state_dir.join(&holder.batch_folder));
        let container = batch_folder.container(holder.container);
        if !container.has_begun() || batch_folder.header().is_ok_and(|header| header.created != holder.created) {
            return false;
        }
        let Some(runtime) = (self.runtime_of)(&batch_folder.0) else { return false };
        match runtime.look(&container) {
            Liveness::Ended => false,
            Liveness::Alive | Liveness::Unseen(_) => {
                self.last_seen_alive.insert(holder, Instant::now());
                true
            }
        }
    }
}
