//! Brings one run's files over. A file gets its name only if it was the same before and after it was read.

use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};

use itertools::Itertools;
use tempfile::{NamedTempFile, TempPath};

use super::copy_folder::CopyFolder;
use super::outcome::RunCopy;
use crate::engine::instance::Engine;
use crate::model::error::{Diagnostic, Result};
use crate::targets::folder_reader::{Entry, FolderReader, Kind, PATHS_AT_ONCE};

/// How often a file is read if it changes meanwhile, and the pause before each further try.
const TRIES: u32 = 3;
const PAUSE: Duration = Duration::from_millis(500);
/// A file that a run has only just written to must rest for this long to count as whole. Reading it may take less time
/// than lies between two of its writes.
const REST: Duration = Duration::from_secs(1);
/// Small files are checked together, which saves round trips. A large one is checked alone, so little time passes.
const BYTES_AT_ONCE: u64 = 16 << 20;
/// A file of this size is on the disk before it gets its name. For every small file, that would take too long.
const WORTH_A_SYNC: u64 = 1 << 20;

pub struct Transfer<'a, 'r> {
    pub engine: &'a Engine,
    pub reader: &'a mut FolderReader<'r>,
    pub from: &'a Path,
    pub to: &'a CopyFolder,
    /// The time where the folders are, from before this began.
    pub began: Option<SystemTime>,
    /// It is told how many more bytes have arrived.
    pub on_progress: &'a mut dyn FnMut(u64),
}

/// What has arrived of one file.
struct Arrival {
    path: TempPath,
    size: u64,
    is_text: bool,
}

impl Transfer<'_, '_> {
    /// Fails only if no further file could be copied either.
    pub fn copy_files(&mut self, mut files: Vec<Entry>, copy: &mut RunCopy) -> Result<()> {
        for tries_left in (0..TRIES).rev() {
            let mut changed = Vec::new();
            for some in batches(&files) {
                changed.extend(self.copy_batch(some, tries_left == 0, copy)?);
            }
            if changed.is_empty() {
                break;
            }
            files = changed;
            self.engine.environment.clock.sleep(PAUSE);
        }
        Ok(())
    }

    /// Returns the files that have to be read again.
    fn copy_batch(&mut self, listed: &[Entry], is_last_try: bool, copy: &mut RunCopy) -> Result<Vec<Entry>> {
        let paths = listed.iter().map(|file| self.from.join(&file.path)).collect_vec();
        let (mut names, mut files, mut again) = (Vec::new(), Vec::new(), Vec::new());
        for (file, before) in listed.iter().zip(self.reader.stat(&paths)?) {
            match before.filter(|before| before.kind == Kind::File) {
                Some(before) => {
                    names.push(&file.path);
                    files.push(before);
                }
                None if is_last_try => self.tell_of_removal(&file.path, copy),
                None => again.push(file.clone()),
            }
        }
        let arrivals = self.receive(&files)?;
        // Logs are always fresh, and need no rest.
        let may_be_half =
            |(file, (arrival, _)): (&Entry, &(Arrival, _))| !arrival.is_text && is_fresh(file.modified, self.began);
        if !has_ended(copy) && files.iter().zip(&arrivals).any(may_be_half) {
            self.engine.environment.clock.sleep(REST);
        }
        let afterwards = self.reader.stat(&files.iter().map(|file| file.path.clone()).collect_vec())?;
        for (name, before, (arrival, failure), after) in itertools::izip!(names, files, arrivals, afterwards) {
            let is_steady = after.as_ref() == Some(&before);
            // A log is of use as far as it goes. Anything else that is being written is not.
            let is_growing_text = arrival.is_text
                && after.as_ref().is_some_and(|after| {
                    after.size > before.size && (before.size..=after.size).contains(&arrival.size)
                });
            match failure {
                None if is_steady && arrival.size == before.size => self.finish(arrival, name, copy),
                Some(why) if is_steady => copy.note_failure(name, why),
                _ if !is_last_try => again.push(Entry { path: name.clone(), ..after.unwrap_or(before) }),
                _ if after.is_none() => self.tell_of_removal(name, copy),
                None if is_steady => {
                    copy.note_failure(name, format!("{} of its {} bytes arrived", arrival.size, before.size))
                }
                None if is_growing_text => {
                    let notice = format!("{}/{} is still growing", copy.row.name, name.display());
                    self.engine.tell(Diagnostic::notice(notice));
                    self.finish(arrival, name, copy);
                }
                _ => copy.note_failure(name, "it kept changing while it was read; try again when it is written"),
            }
        }
        Ok(again)
    }

    /// Returns each file under a name of its own, and why it could not be read, if so. One file is open at a time.
    fn receive(&mut self, files: &[Entry]) -> Result<Vec<(Arrival, Option<String>)>> {
        let (to, began) = (self.to, self.began);
        let failed = |error: io::Error| Diagnostic::error(format!("cannot write to {}: {error}", to.path.display()));
        let (mut arrivals, mut open) = (Vec::new(), None);
        let close = |arrivals: &mut Vec<Arrival>, (file, size, is_text): (NamedTempFile, u64, bool)| {
            let original = &files[arrivals.len()];
            if size >= WORTH_A_SYNC {
                file.as_file().sync_data()?;
            }
            // Without its time, the file is only fetched once more than it need be.
            if size == original.size && tells_changes(original.modified, began) {
                _ = file.as_file().set_modified(original.modified);
            }
            arrivals.push(Arrival { path: file.into_temp_path(), size, is_text });
            Ok(())
        };
        let failures = self.reader.read(files, &mut |position, piece| {
            if let Some(previous) = open.take_if(|_| position > arrivals.len()) {
                close(&mut arrivals, previous).map_err(failed)?;
            }
            let (file, size, is_text) = match &mut open {
                Some(open) => open,
                None => open.insert((to.begin_file(files[position].permissions).map_err(failed)?, 0, true)),
            };
            file.as_file_mut().write_all(piece).map_err(failed)?;
            (*size, *is_text) = (*size + piece.len() as u64, *is_text && !piece.contains(&0));
            (self.on_progress)(piece.len() as u64);
            Ok(())
        })?;
        open.map_or(Ok(()), |last| close(&mut arrivals, last)).map_err(failed)?;
        Ok(arrivals.into_iter().zip(failures).collect())
    }

    fn finish(&self, arrival: Arrival, name: &Path, copy: &mut RunCopy) {
        match self.to.finish_file(arrival.path, name) {
            Ok(()) => (copy.copied, copy.bytes) = (copy.copied + 1, copy.bytes + arrival.size),
            Err(error) => copy.note_failure(name, error),
        }
    }

    /// A run that is under way may remove its files at any time. For any other, something is wrong.
    fn tell_of_removal(&self, name: &Path, copy: &mut RunCopy) {
        if has_ended(copy) {
            return copy.note_failure(name, "it was there a moment ago, and cannot be seen now");
        }
        self.engine.tell(Diagnostic::notice(format!("{} has removed {} meanwhile", copy.row.name, name.display())));
    }
}

/// Returns whether a later change of the file would give it another time. Where times are whole seconds, one in the
/// same second would not.
fn tells_changes(modified: SystemTime, now: Option<SystemTime>) -> bool {
    let has_fraction = modified.duration_since(SystemTime::UNIX_EPOCH).is_ok_and(|time| time.subsec_nanos() != 0);
    has_fraction || !is_fresh(modified, now)
}

fn is_fresh(modified: SystemTime, now: Option<SystemTime>) -> bool {
    !now.is_some_and(|now| now.duration_since(modified).is_ok_and(|age| age.as_secs() >= 2))
}

fn has_ended(copy: &RunCopy) -> bool {
    copy.row.state.is_some_and(|state| state.has_ended())
}

fn batches(mut files: &[Entry]) -> impl Iterator<Item = &[Entry]> {
    std::iter::from_fn(move || {
        let mut bytes = 0_u64;
        let fits = |file: &&Entry| {
            bytes = bytes.saturating_add(file.size);
            bytes <= BYTES_AT_ONCE
        };
        let length = files.iter().take(PATHS_AT_ONCE).take_while(fits).count();
        files.split_off(..length.max(1))
    })
}
