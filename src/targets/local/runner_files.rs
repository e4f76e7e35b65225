//! The files in a container's folder that tell how far its runner has come.

use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use rustix::process::Pid;

use crate::targets::host::folder::write_whole;

#[derive(Clone, Copy)]
pub struct RunnerFiles<'a>(pub &'a Path);

/// An attempt whose end the runner has not seen.
#[derive(Clone, Copy)]
pub struct Attempt {
    pub run: usize,
    pub group: Pid,
}

impl RunnerFiles<'_> {
    /// This file holds the runner's process id, and is removed once the container has been cleared up.
    /// Only the runner has it locked, but all that the runner starts has it open. Release 0.1 did not make it.
    pub fn runner(self) -> PathBuf {
        self.0.join("runner")
    }

    pub fn runner_group(self) -> Option<Pid> {
        group_in(&self.runner())
    }

    /// Returns the files that only the container's processes have open: the runner's own, and the pipes.
    pub fn inherited(self) -> Vec<PathBuf> {
        let pipes = self.entries().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_fifo()));
        pipes.map(|entry| entry.path()).chain([self.runner()]).collect()
    }

    /// An attempt's processes may be long gone, and its id may belong to others by now.
    pub fn unfinished_attempts(self) -> Vec<Attempt> {
        let attempt = |entry: fs::DirEntry| {
            let run = entry.file_name().to_str()?.strip_suffix(".pid")?.parse().ok()?;
            Some(Attempt { run, group: group_in(&entry.path())? })
        };
        self.entries().filter_map(attempt).collect()
    }

    /// If the attempt has been sent TERM, returns when its grace time ends, in seconds since 1970.
    pub fn grace_ends(self, attempt: Attempt) -> Option<i64> {
        fs::read_to_string(self.stop_mark(attempt)).ok()?.split_whitespace().nth(1)?.parse().ok()
    }

    /// Notes that the attempt is about to get TERM, for the command that looks next.
    pub fn mark_stopped(self, attempt: Attempt, grace_ends: i64) -> bool {
        write_whole(&self.stop_mark(attempt), format!("cancelled {grace_ends}\n").as_bytes()).is_ok()
    }

    /// Notes that a command has stopped the run, for which no process may be left to write a record.
    pub fn mark_cancelled(self, run: usize) {
        _ = fs::write(self.cancel_mark(run), "");
    }

    pub fn is_marked_cancelled(self, run: usize) -> bool {
        self.cancel_mark(run).exists()
    }

    fn stop_mark(self, attempt: Attempt) -> PathBuf {
        self.0.join(format!("{}.why{}", attempt.run, attempt.group.as_raw_nonzero()))
    }

    fn cancel_mark(self, run: usize) -> PathBuf {
        self.0.join(format!("{run}.cancelled"))
    }

    fn entries(self) -> impl Iterator<Item = fs::DirEntry> {
        fs::read_dir(self.0).into_iter().flatten().flatten()
    }
}

/// Reads the process group whose leader is the file's first word.
fn group_in(path: &Path) -> Option<Pid> {
    let leader: i32 = fs::read_to_string(path).ok()?.split_whitespace().next()?.parse().ok()?;
    // A signal to group 1 would go to every process.
    if leader > 1 { Pid::from_raw(leader) } else { None }
}
