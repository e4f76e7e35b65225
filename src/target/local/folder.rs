//! A local launch on disk, which is a stored format: `local/ID/round-N/` holds one round.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rustix::process::Pid;
use serde::{Deserialize, Serialize};

use crate::error::Diagnostic;
use crate::run::record::Records;
use crate::run::{Header, Member};

/// One line of the `containers` file.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub gpus: u32,
    pub plan: String,
}

#[derive(Serialize, Deserialize)]
pub struct Settings {
    /// Containers at once, counting those of the sweep's other rounds and launches.
    pub max_parallel: usize,
    /// What `CUDA_VISIBLE_DEVICES` may name.
    pub devices: Vec<String>,
}

pub struct Round(pub PathBuf);

impl Round {
    pub const HEADER: &str = "launch.json";
    pub const SETTINGS: &str = "settings.json";
    pub const MEMBERS: &str = "runs";
    pub const CONTAINERS: &str = "containers";
    pub const RECIPE: &str = "recipe";
    /// Held by the supervisor and by every runner. Unlike a process id, it cannot outlive them.
    pub const LOCK: &str = "lock";
    /// Holds the cancel lists, where the runner looks for them.
    pub const INPUT: &str = "input";

    pub fn new(launch: &Path, number: u32) -> Self {
        Self(launch.join(format!("round-{number}")))
    }

    /// The rounds that were written whole: the header comes last.
    pub fn all(launch: &Path) -> impl Iterator<Item = Self> {
        (0..).map(|number| Self::new(launch, number)).take_while(|round| round.0.join(Self::HEADER).exists())
    }

    pub fn read(&self, name: &str) -> Result<String, Diagnostic> {
        fs::read_to_string(self.0.join(name)).map_err(|error| io_error(&self.0.join(name), &error))
    }

    pub fn header(&self) -> Result<Header, Diagnostic> {
        Header::from_json(&self.read(Self::HEADER)?)
    }

    pub fn members(&self) -> Result<Vec<Vec<Member>>, Diagnostic> {
        Member::parse_lines(&self.read(Self::MEMBERS)?)
    }

    pub fn container(&self, index: usize) -> Container {
        Container(self.0.join(index.to_string()))
    }

    pub fn is_alive(&self) -> bool {
        is_locked(&self.0.join(Self::LOCK))
    }

    /// The words of all cancel lists.
    pub fn cancelled(&self) -> Vec<String> {
        let files = fs::read_dir(self.0.join(Self::INPUT)).into_iter().flatten().flatten();
        let lists = files.filter_map(|file| fs::read_to_string(file.path()).ok());
        lists.flat_map(|list| list.split_whitespace().map(str::to_owned).collect::<Vec<_>>()).collect()
    }

    pub fn cancel(&self, list: &str) -> Result<(), Diagnostic> {
        write_whole(
            &self.0.join(Self::INPUT).join(format!("cancel-{:016x}", fastrand::u64(..))),
            format!("{list}\n").as_bytes(),
        )
    }
}

/// A runner's own folder, which is made when its container starts.
pub struct Container(pub PathBuf);

impl Container {
    /// Locked for as long as anything can write to it.
    pub fn log(&self) -> PathBuf {
        self.0.join("log")
    }

    /// Written once the log is locked.
    pub fn plan(&self) -> PathBuf {
        self.0.join("plan")
    }

    pub fn has_begun(&self) -> bool {
        self.plan().exists()
    }

    pub fn is_alive(&self) -> bool {
        is_locked(&self.log())
    }

    pub fn records(&self) -> Records {
        let mut records = Records::default();
        records.read(&fs::read(self.0.join("records")).unwrap_or_default());
        records
    }

    /// The process groups of the attempts that the runner has not seen to their end.
    pub fn unfinished(&self) -> impl Iterator<Item = Pid> {
        let files = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path());
        files.filter(|path| path.extension().is_some_and(|extension| extension == "pid")).filter_map(|path| {
            let leader = fs::read_to_string(path).ok()?.split_once(' ')?.0.parse().ok();
            Pid::from_raw(leader.filter(|leader| *leader > 1)?)
        })
    }
}

fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// A reader sees all of the file or none of it.
pub fn write_whole(path: &Path, content: &[u8]) -> Result<(), Diagnostic> {
    let partial = path.with_file_name(format!(".partial-{:016x}", fastrand::u64(..)));
    File::create(&partial)
        .and_then(|mut file| file.write_all(content))
        .and_then(|()| fs::rename(&partial, path))
        .map_err(|error| io_error(path, &error))
}

pub fn io_error(path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::error(format!("cannot use {}: {error}", path.display()))
        .hint("check its space and permissions, or set SWEEP_STATE_DIR")
}
