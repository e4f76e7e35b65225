//! A launch's steering note as a file. Writers take turns by a lock, and a reader needs none.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::folder::{io_error, write_whole};
use crate::model::error::Result;
use crate::model::run::Header;
use crate::model::value::hex;
use crate::targets::target::{StoredNote, no_launch_for_note};

/// The name holds the launch's time, which tells it from another launch of its id.
fn path(folder: &Path, launch: &Header) -> PathBuf {
    folder.join(format!("steering-{:x}.json", launch.created))
}

pub fn read(folder: &Path, launch: &Header) -> Result<Option<StoredNote>> {
    let path = path(folder, launch);
    match fs::read_to_string(&path) {
        Ok(text) => Ok(Some(StoredNote { revision: hex(&Sha256::digest(&text)), text })),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(io_error(&path, &error).into()),
    }
}

/// Does what `Target::swap_note` describes. A folder that is not there belongs to a deleted launch.
pub fn swap(folder: &Path, launch: &Header, text: &str, replaces: Option<&str>) -> Result<bool> {
    let swap_under_lock = || -> Result<bool> {
        let lock_path = folder.join("steering.lock");
        let lock = File::create(&lock_path).and_then(|lock| lock.lock().map(|()| lock));
        let _lock = lock.map_err(|error| io_error(&lock_path, &error))?;
        if read(folder, launch)?.map(|note| note.revision).as_deref() != replaces {
            return Ok(false);
        }
        write_whole(&path(folder, launch), text.as_bytes())?;
        Ok(true)
    };
    let swapped = swap_under_lock();
    if folder.is_dir() { swapped } else { Err(no_launch_for_note(launch)) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::error::ErrorKind;

    #[test]
    fn writers_that_race_lose_no_change() {
        let (folder, launch) = (tempfile::tempdir().unwrap(), &Header::default());
        let folder = folder.path();
        let append = || loop {
            let note = read(folder, launch).unwrap();
            let text = format!("{}x", note.as_ref().map_or("", |note| &note.text));
            if swap(folder, launch, &text, note.as_ref().map(|note| note.revision.as_str())).unwrap() {
                break;
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(|| (0..25).for_each(|_| append()))));
        assert_eq!(read(folder, launch).unwrap().unwrap().text.len(), 100);
        assert!(read(folder, &Header { created: 1, ..launch.clone() }).unwrap().is_none());
        assert_eq!(swap(&folder.join("gone"), launch, "", None).unwrap_err().kind, ErrorKind::NotFound);
    }
}
