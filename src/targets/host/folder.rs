//! A launch on disk, which is a stored format: `TARGET/ID/round-N/` holds one batch.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::model::error::{Diagnostic, ErrorKind};
use crate::model::run::record::Records;
use crate::model::run::{Header, Member, Recipient, check_launch_id};
use crate::planner::spec::TargetName;

/// Returns the folder with a target's launches.
pub fn launches(state_dir: &Path, target: TargetName) -> PathBuf {
    state_dir.join(target.to_string())
}

/// Returns the names of the launches' folders in order, also of those that hold no batch.
pub fn launch_ids(launches: &Path) -> Vec<String> {
    let folders = fs::read_dir(launches).into_iter().flatten().flatten().filter(|entry| entry.path().is_dir());
    let names = folders.filter_map(|entry| entry.file_name().into_string().ok());
    names.filter(|name| check_launch_id(name).is_ok()).sorted().collect()
}

/// One line of the `containers` file.
#[derive(Serialize, Deserialize)]
pub struct ContainerEntry {
    pub gpus: u32,
    pub plan: String,
    /// What its runtime needs to know besides.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
    /// The message that offers its runs to a live container.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offer: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Settings {
    /// How many containers may run at once, counting those of the sweep's other batches and launches.
    pub max_parallel: usize,
    /// What `CUDA_VISIBLE_DEVICES` may name.
    pub devices: Vec<String>,
    /// The seconds between TERM and KILL, for stopping a run whose runner is gone. Release 0.1 did not store it.
    #[serde(default)]
    pub grace: u32,
}

/// The words of all of a batch's cancel lists. Each is a run's index, or `all`.
pub struct CancelLists(Vec<String>);

impl CancelLists {
    pub fn include_all(&self) -> bool {
        self.0.iter().any(|word| word == "all")
    }

    pub fn include(&self, run: usize) -> bool {
        self.0.iter().any(|word| word == "all" || word.parse() == Ok(run))
    }
}

#[derive(Clone)]
pub struct BatchFolder(pub PathBuf);

impl BatchFolder {
    /// A folder without this file holds no batch.
    const HEADER: &str = "launch.json";
    /// The header has this name until the supervisor commits the batch.
    pub const PENDING_HEADER: &str = "pending.json";
    pub const SETTINGS: &str = "settings.json";
    pub const MEMBERS: &str = "runs";
    pub const CONTAINERS: &str = "containers";
    /// By the index of a container, the live one that its runs are offered to. Most batches lack this file.
    pub const RECIPIENTS: &str = "recipients.json";
    pub const RECIPE: &str = "recipe";
    /// The supervisor holds this lock, as did the runners of release 0.1. Unlike a process id, it cannot outlive them.
    pub const LOCK: &str = "lock";
    /// Holds the cancel lists, where the runner looks for them.
    pub const INPUT: &str = "input";
    pub const SUPERVISOR_LOG: &str = "supervisor.log";

    pub fn new(launch_folder: &Path, number: u32) -> Self {
        Self(launch_folder.join(format!("round-{number}")))
    }

    /// Returns the launch's committed batches in order.
    pub fn all(launch_folder: &Path) -> impl Iterator<Item = Self> {
        (0..).map(|number| Self::new(launch_folder, number)).take_while(Self::is_committed)
    }

    pub fn is_committed(&self) -> bool {
        self.0.join(Self::HEADER).exists()
    }

    /// Makes the batch visible to every command.
    pub fn commit(&self) -> Result<(), Diagnostic> {
        let pending = self.0.join(Self::PENDING_HEADER);
        fs::rename(&pending, self.0.join(Self::HEADER)).map_err(|error| io_error(&pending, &error))
    }

    /// Returns the folder of the batch's launch.
    pub fn launch_folder(&self) -> &Path {
        self.0.parent().unwrap_or(&self.0)
    }

    /// Returns where the launch's runs get their folders if there is no `output`.
    pub fn scratch(&self) -> PathBuf {
        self.launch_folder().join("runs")
    }

    pub fn read(&self, name: &str) -> Result<String, Diagnostic> {
        fs::read_to_string(self.0.join(name)).map_err(|error| io_error(&self.0.join(name), &error))
    }

    pub fn header(&self) -> Result<Header, Diagnostic> {
        Header::from_json(&self.read(Self::HEADER)?)
    }

    pub fn settings(&self) -> Result<Settings, Diagnostic> {
        serde_json::from_str(&self.read(Self::SETTINGS)?).map_err(|error| damaged(&self.0, &error))
    }

    /// Returns why the supervisor gave up, if it did.
    pub fn supervisor_error(&self) -> Option<String> {
        self.read(Self::SUPERVISOR_LOG).ok()?.lines().next().map(str::to_owned)
    }

    pub fn members(&self) -> Result<Vec<Vec<Member>>, Diagnostic> {
        Member::parse_lines(&self.read(Self::MEMBERS)?)
    }

    pub fn recipients(&self) -> Result<BTreeMap<usize, Recipient>, Diagnostic> {
        if !self.0.join(Self::RECIPIENTS).exists() {
            return Ok(BTreeMap::new());
        }
        serde_json::from_str(&self.read(Self::RECIPIENTS)?).map_err(|error| damaged(&self.0, &error))
    }

    pub fn container(&self, index: usize) -> ContainerFolder {
        ContainerFolder { batch_folder: self.clone(), index, folder: self.0.join(index.to_string()) }
    }

    /// Returns the containers that have begun.
    pub fn begun(&self) -> impl Iterator<Item = ContainerFolder> {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let indices = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        indices.map(|index| self.container(index)).filter(ContainerFolder::has_begun)
    }

    pub fn is_held(&self) -> bool {
        is_locked(&self.0.join(Self::LOCK))
    }

    pub fn cancel_lists(&self) -> CancelLists {
        let files = fs::read_dir(self.0.join(Self::INPUT)).into_iter().flatten().flatten();
        let files = files.filter(|file| file.file_name().as_encoded_bytes().starts_with(b"cancel"));
        let lists = files.filter_map(|file| fs::read_to_string(file.path()).ok());
        CancelLists(lists.flat_map(|list| list.split_whitespace().map(str::to_owned).collect_vec()).collect())
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancel_lists().include_all()
    }

    pub fn cancel(&self, list: &str) -> Result<(), Diagnostic> {
        self.post("cancel", &format!("{list}\n"))
    }

    /// Leaves a message in the inbox of the batch's runners. `templates/runner/inbox.sh` lists the kinds.
    pub fn post(&self, kind: &str, text: &str) -> Result<(), Diagnostic> {
        let (inbox, id) = (self.0.join(Self::INPUT), format!("{:016x}", fastrand::u64(..)));
        write_whole(&inbox.join(format!("{kind}-{id}")), text.as_bytes())?;
        // Without the bell, a runner still finds the message within a minute.
        _ = write_whole(&inbox.join("bell"), id.as_bytes());
        Ok(())
    }
}

#[derive(Clone)]
pub struct ContainerFolder {
    pub batch_folder: BatchFolder,
    pub index: usize,
    /// This folder is made when the container begins.
    pub folder: PathBuf,
}

impl ContainerFolder {
    /// Returns the container that `RunStatus::container_id` names.
    pub fn from_id(launch_folder: &Path, container_id: &str) -> Option<Self> {
        let (batch, index) = container_id.split_once('/')?;
        Some(BatchFolder::new(launch_folder, batch.parse().ok()?).container(index.parse().ok()?))
    }

    /// The log is locked for as long as anything can write to it.
    pub fn log(&self) -> PathBuf {
        self.folder.join("log")
    }

    /// The plan is written once the log is locked.
    pub fn plan(&self) -> PathBuf {
        self.folder.join("plan")
    }

    pub fn has_begun(&self) -> bool {
        self.plan().exists()
    }

    pub fn is_held(&self) -> bool {
        is_locked(&self.log())
    }

    pub fn records_file(&self) -> PathBuf {
        self.folder.join("records")
    }

    pub fn records(&self) -> Records {
        let mut records = Records::default();
        records.read(&fs::read(self.records_file()).unwrap_or_default());
        records
    }
}

pub fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Writes a file so that a reader sees all of it or none. A container may read it as any user: what keeps others out is
/// the launch's folder.
pub fn write_whole(path: &Path, content: &[u8]) -> Result<(), Diagnostic> {
    let partial = path.with_file_name(format!(".partial-{:016x}", fastrand::u64(..)));
    File::create(&partial)
        .and_then(|mut file| {
            file.write_all(content).and_then(|()| file.set_permissions(fs::Permissions::from_mode(0o644)))
        })
        .and_then(|()| fs::rename(&partial, path))
        .map_err(|error| io_error(path, &error))
}

/// Makes a folder that a container can use as any user, whatever this user's umask.
pub fn make_open_folder(path: &Path, mode: u32) -> io::Result<()> {
    fs::create_dir_all(path).and_then(|()| fs::set_permissions(path, fs::Permissions::from_mode(mode)))
}

pub fn damaged(path: &Path, error: &serde_json::Error) -> Diagnostic {
    Diagnostic::error(format!("{} is damaged: {error}", path.display())).kind(ErrorKind::Storage)
}

pub fn io_error(path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::error(format!("cannot use {}: {error}", path.display()))
        .kind(ErrorKind::Storage)
        .hint("check its space and permissions, or set SWEEP_STATE_DIR")
}
