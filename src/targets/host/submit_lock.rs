//! Lets one command at a time add a batch to a target's launches or remove a launch, so that each sees what the
//! last one did.

use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use super::folder::{BatchFolder, io_error, launch_ids};
use crate::model::error::Diagnostic;

const TICK: Duration = Duration::from_millis(10);

pub struct SubmitLock {
    _file: File,
}

impl SubmitLock {
    pub fn take(launches: &Path) -> Result<Self, Diagnostic> {
        let path = launches.join(".submitting");
        let file = fs::create_dir_all(launches).and_then(|()| File::create(&path));
        let file = file.and_then(|file| file.lock().map(|()| file)).map_err(|error| io_error(&path, &error))?;
        for id in launch_ids(launches) {
            await_pending_batch(&launches.join(id));
        }
        Ok(Self { _file: file })
    }
}

/// A command that was killed has let go of the lock, but may have left a supervisor that is about to commit its batch.
fn await_pending_batch(launch_folder: &Path) {
    let next = BatchFolder::new(launch_folder, BatchFolder::all(launch_folder).count() as u32);
    while next.is_held() && !next.is_committed() {
        std::thread::sleep(TICK);
    }
}
