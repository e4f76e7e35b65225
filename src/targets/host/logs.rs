//! Reads a container's log from its folder.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::sync::atomic::Ordering;

use super::folder::{ContainerFolder, io_error};
use super::pace;
use super::runtime::{Liveness, Runtime};
use crate::model::error::Result;
use crate::targets::target::LogRequest;

const USUAL_LINE_BYTES: u64 = 200;

/// Implements `Target::logs` for one container.
pub fn read(
    runtime: &dyn Runtime,
    container: &ContainerFolder,
    &LogRequest { follow_until, last_lines, .. }: &LogRequest<'_>,
    line: &mut dyn FnMut(&[u8]) -> Result<()>,
) -> Result<bool> {
    let path = container.log();
    let Ok(mut log) = File::open(&path).map(BufReader::new) else { return Ok(false) };
    let length = log.get_ref().metadata().map_or(0, |metadata| metadata.len());
    if let Some(start) = last_lines.and_then(|lines| length.checked_sub(lines as u64 * USUAL_LINE_BYTES)) {
        log.seek(SeekFrom::Start(start))
            .and_then(|_| log.skip_until(b'\n'))
            .map_err(|error| io_error(&path, &error))?;
    }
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
