//! Reads a container's log from its folder.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::sync::atomic::{AtomicBool, Ordering};

use super::folder::{ContainerFolder, io_error};
use super::pace;
use super::runtime::{Liveness, Runtime};
use crate::model::error::Result;

/// Implements `Target::logs` for one container.
pub fn read(
    runtime: &dyn Runtime,
    container: &ContainerFolder,
    follow_until: Option<&AtomicBool>,
    line: &mut dyn FnMut(&[u8]) -> Result<()>,
) -> Result<bool> {
    let path = container.log();
    let Ok(mut log) = File::open(&path).map(BufReader::new) else { return Ok(false) };
    let mut pending = Vec::new();
    pace::repeat_while(|| -> Result<bool> {
        // This is asked first, because the log of a container that had ended by then is complete.
        let is_followed = follow_until.is_some_and(|unwanted| !unwanted.load(Ordering::Relaxed));
        let goes_on = is_followed && may_grow(runtime, container);
        while log.read_until(b'\n', &mut pending).map_err(|error| io_error(&path, &error))? > 0 {
            if let Some(text) = pending.strip_suffix(b"\n") {
                line(text)?;
                pending.clear();
            }
        }
        Ok(goes_on)
    })?;
    Ok(true)
}

fn may_grow(runtime: &dyn Runtime, container: &ContainerFolder) -> bool {
    match runtime.look(container) {
        Liveness::Alive => true,
        Liveness::Ended => false,
        Liveness::Unseen(_) => container.batch_folder.is_held(),
    }
}
