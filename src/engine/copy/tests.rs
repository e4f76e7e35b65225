//! The cases of a transfer that turn on time. The reading shell is real, and the clock is the test's own.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use super::copy_folder::{CopyFolder, Mark, has_whole};
use super::outcome::RunCopy;
use super::transfer::Transfer;
use crate::analysis::results::Row;
use crate::engine::instance::Engine;
use crate::model::run::State;
use crate::targets::environment::{Clock, Environment, NoInterrupt};
use crate::targets::folder_answers::Answers;
use crate::targets::folder_reader::FolderReader;
use crate::targets::piped_shell::PipedShell;

/// Whenever the transfer waits, a run writes one more piece of its file, until it has no more.
struct Writer {
    file: PathBuf,
    pieces: usize,
    written: AtomicUsize,
}

impl Clock for Writer {
    fn now_millis(&self) -> i64 {
        0
    }

    fn elapsed(&self) -> Duration {
        Duration::ZERO
    }

    fn sleep(&self, _: Duration) {
        if self.written.fetch_add(1, Ordering::Relaxed) < self.pieces {
            File::options().append(true).open(&self.file).unwrap().write_all(b"\0").unwrap();
        }
    }
}

/// Copies a running run's file of one byte, which is `age` seconds old and gets `pieces` more.
/// Returns the size of its copy, and whether a second transfer would skip it.
fn transfer(pieces: usize, age: u64) -> (Option<u64>, bool) {
    let scratch = tempfile::tempdir().unwrap();
    let (from, modified) = (scratch.path(), SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000));
    fs::write(from.join("model"), b"\0").unwrap();
    File::open(from.join("model")).unwrap().set_modified(modified).unwrap();
    let clock = Arc::new(Writer { file: from.join("model"), pieces, written: AtomicUsize::new(0) });
    let environment = Environment { state_dir: from.into(), clock, interrupt: Arc::new(NoInterrupt), supervisor: None };
    let engine = &Engine::new("ada".to_owned(), environment, Arc::new(|_| {}));
    let shell = PipedShell::start(&mut Command::new("sh"), &NoInterrupt).unwrap();
    let reader = &mut FolderReader::greet(Answers::new(Box::new(shell))).unwrap();
    let files = reader.list(&[from.into()], None).unwrap().remove(0).entries;

    let to = &CopyFolder::open(&from.join("copy"), &Mark::new("run".to_owned(), None)).unwrap();
    let mut copy = RunCopy::new(Row { state: Some(State::Running), ..Row::default() });
    let began = Some(modified + Duration::from_secs(age));
    Transfer { engine, reader, from, to, began, on_progress: &mut |_| {} }
        .copy_files(files.clone(), &mut copy)
        .unwrap();
    let size = to.path.join("model").metadata().ok().map(|copied| copied.len());
    assert_eq!(copy.problems.len(), usize::from(size.is_none()));
    (size, has_whole(&to.path, &files[0]))
}

#[test]
fn a_checkpoint_is_not_taken_between_two_of_its_writes() {
    assert_eq!(transfer(2, 0).0, Some(3));
    assert_eq!(transfer(100, 0).0, None);
}

#[test]
fn where_times_are_whole_seconds_a_fresh_file_is_fetched_once_more() {
    assert_eq!(transfer(0, 1), (Some(1), false));
    assert_eq!(transfer(0, 2), (Some(1), true));
}
