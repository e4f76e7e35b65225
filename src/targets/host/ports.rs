//! Hands out ports in turn, so that the runs of different launches on this machine get different ones.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::Path;

/// Returns how many ports had been handed out before these. `launches` is the folder with the target's launches.
pub fn take(launches: &Path, count: usize) -> io::Result<usize> {
    fs::create_dir_all(launches)?;
    let mut file = File::options().read(true).write(true).create(true).truncate(false).open(launches.join(".ports"))?;
    file.lock()?;
    let mut text = String::new();
    file.read_to_string(&mut text)?;
    let taken: usize = text.trim().parse().unwrap_or(0);
    file.rewind()?;
    write!(file, "{:20}", taken.wrapping_add(count))?;
    Ok(taken)
}
