//! Where launches run. Every target takes a whole launch at once and answers the same verbs.

pub mod compress;
mod docker;
pub mod finding;
mod host;
pub mod http;
pub mod interrupt;
pub mod kubernetes;
mod local;
pub mod runner;
pub mod services;
mod support;
pub mod terminal;
mod vertex;

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::{SystemTime, UNIX_EPOCH};

#[cfg(any(test, fuzzing))]
pub use docker::fuzz as fuzz_docker;
use host::ThisMachine;
#[cfg(any(test, fuzzing))]
pub use kubernetes::fuzz as fuzz_kubernetes;
pub use support::{uses, validate_features};
#[cfg(any(test, fuzzing))]
pub use vertex::fuzz as fuzz_vertex;

use crate::engine::project::SecretValues;
use crate::model::error::{Diagnostic, Diagnostics, Result};
use crate::model::run::{Destination, Header, LaunchStatus};
use crate::planner::plan::Batch;
use crate::planner::spec::{Seconds, Spec, TargetName};

/// What it takes to reach any target.
#[derive(Clone, Debug)]
pub struct Address {
    pub target: TargetName,
    pub context: Option<String>,
    pub namespace: Option<String>,
    pub state_dir: PathBuf,
}

/// Touches nothing yet: a target connects when a verb first needs it to.
pub fn open(address: Address) -> Box<dyn Target> {
    match address.target {
        TargetName::Kubernetes | TargetName::Jobset | TargetName::Runai => {
            Box::new(kubernetes::Kubernetes::new(address))
        }
        TargetName::Docker => {
            Box::new(ThisMachine::new(docker::Docker::new(&address.state_dir, address.context), &address.state_dir))
        }
        TargetName::Vertex => vertex::open(address),
        TargetName::Local => Box::new(ThisMachine::new(local::Local, &address.state_dir)),
    }
}

/// Runs the round in `folder`, which lies in `STATE/TARGET/ID`.
pub fn supervise(folder: &Path) -> Result<()> {
    let state_dir = folder.ancestors().nth(3).unwrap_or(folder);
    match folder.starts_with(host::launches(state_dir, TargetName::Docker)) {
        true => host::supervise(&docker::Docker::new(state_dir, None), folder),
        false => host::supervise(&local::Local, folder),
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Which<'a> {
    All,
    Sweep(&'a str),
    Launch(&'a str),
}

impl Which<'_> {
    pub fn includes(self, header: &Header) -> bool {
        match self {
            Self::All => true,
            Self::Sweep(name) => header.sweep == name,
            Self::Launch(id) => header.id == id,
        }
    }

    /// Only a list of everything goes on without a launch: runs that cannot be seen might be started a second time.
    fn pass_over(self, id: &str, why: Diagnostic, diagnostics: &mut Diagnostics) -> Result<()> {
        let error = Diagnostic { message: format!("cannot read the launch `{id}`: {}", why.message), ..why };
        match self {
            Self::All => diagnostics.push(error.into_warning()),
            Self::Sweep(_) | Self::Launch(_) => return Err(error.into()),
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Detail {
    /// Enough to tell which containers have ended, and how.
    Containers,
    /// Also each run's state inside the containers that are running.
    Runs,
    /// Also why containers are waiting.
    Reasons,
}

pub struct Submission<'a> {
    pub batch: &'a Batch,
    pub secrets: &'a SecretValues,
    /// The launches of this sweep that were there when its runs were chosen.
    pub known: &'a [Header],
    /// Called with how many objects are made, and how many there are.
    pub progress: &'a (dyn Fn(usize, usize) + Sync),
    /// Called once, as soon as it is clear that what was made has to be taken back.
    pub on_rollback: &'a (dyn Fn() + Sync),
}

impl Submission<'_> {
    /// Refuses if `other` is a launch or a retry of this sweep that was not there when the runs were chosen.
    fn refuse_rival(&self, other: &Header) -> Result<()> {
        let own = &self.batch.header;
        let is_known = self.known.iter().chain([own]).any(|known| known.id == other.id && known.batch >= other.batch);
        let may_share_runs =
            other.sweep == own.sweep && (other.id == own.id || own.one_off.or(other.one_off).is_none());
        if is_known || !may_share_runs {
            return Ok(());
        }
        let error =
            Diagnostic::error(format!("{} has just launched runs of this sweep too, in `{}`", other.user, other.id));
        Err(error.hint("run this again, to launch only what that leaves").into())
    }
}

pub struct LogRequest<'a> {
    pub launch_id: &'a str,
    pub container_id: &'a str,
    /// Go on until the container ends, or until this is set.
    pub follow_until: Option<&'a AtomicBool>,
}

pub trait Target: Sync {
    /// The folder in which runs get their own.
    fn run_dirs(&self, spec: &Spec, project: &Path) -> String;

    /// Finds what this target cannot honour, with no network.
    fn validate_offline(&self, batch: &Batch, diagnostics: &mut Diagnostics) -> Result<()>;

    /// What `submit` would make, with no network, one document at a time.
    fn preview(&self, batch: &Batch, as_json: bool, write: &mut dyn FnMut(&str) -> Result<()>) -> Result<()>;

    fn destination(&self) -> Result<Destination>;

    /// Asks the target itself whether it would take the launch.
    fn check(&self, batch: &Batch, diagnostics: &mut Diagnostics) -> Result<()>;

    /// Looks at what the launch needs, one thing at a time, where that can say more than `check` does.
    fn diagnose(&self, _: &Batch) -> Result<Vec<finding::Finding>> {
        Ok(Vec::new())
    }

    /// All or nothing. Parts of this very launch that are already there are kept.
    fn submit(&self, submission: &Submission<'_>) -> Result<()>;

    /// The ids of the launches that are there, also of those that cannot be read.
    fn list(&self, which: Which<'_>) -> Result<Vec<String>>;

    /// Launches that cannot be read are an error if asked for by id, and otherwise a warning.
    fn observe(&self, which: Which<'_>, detail: Detail, diagnostics: &mut Diagnostics) -> Result<Vec<LaunchStatus>>;

    /// Calls `seen` several times a second until it says to stop: with the launch whenever that may
    /// have changed, `Some(None)` if it is gone, and otherwise with `None`.
    fn watch(
        &self,
        id: &str,
        detail: Detail,
        seen: &mut dyn FnMut(Option<Option<LaunchStatus>>) -> Result<bool>,
    ) -> Result<()>;

    /// Gives each line of one container's log to `line`, once. Says whether the log was still there.
    fn logs(&self, request: &LogRequest<'_>, line: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<bool>;

    /// Stops the runs with these indices, or all, and keeps their logs.
    fn cancel(&self, id: &str, runs: Option<&[usize]>, diagnostics: &mut Diagnostics) -> Result<()>;

    /// Stops a launch and removes all that it made. Says what that was, or `None` if there was nothing.
    fn delete(&self, id: &str, diagnostics: &mut Diagnostics) -> Result<Option<String>>;

    /// The recipe of the launch's latest round, if the target still has it.
    fn recipe(&self, header: &Header) -> Result<Option<String>>;

    /// Whether a launch that is being waited for ends with the user's Ctrl-C.
    fn ends_on_interrupt(&self) -> bool;

    /// Other tools' commands for a launch that was just made.
    fn native_commands(&self, id: &str) -> Vec<String>;

    /// How long a finished container stays, if the target removes it by itself.
    fn expiry(&self, _: &Spec) -> Option<Seconds> {
        None
    }

    /// How many bytes of a snapshot can travel with a launch, as `code.tar.gz` in the runner's input folder.
    fn snapshot_room(&self) -> usize;

    /// The other targets that have such launches in the same place, as far as can be seen.
    fn neighbours(&self, _: Which<'_>) -> Vec<Box<dyn Target>> {
        Vec::new()
    }

    fn services(&self) -> Option<&dyn services::Services> {
        None
    }

    fn terminal(&self) -> Option<&dyn terminal::Terminal> {
        None
    }
}

pub fn now_millis() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_millis() as i64)
}
