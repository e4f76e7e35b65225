//! Talks to docker or podman through its command line.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::error::{Diagnostic, ErrorKind};
use crate::targets::host::folder::{BatchFolder, damaged, write_whole};

/// The variables that choose which daemon a client talks to.
pub const ADDRESSES: [&str; 4] = ["DOCKER_HOST", "DOCKER_CONTEXT", "CONTAINER_HOST", "CONTAINER_CONNECTION"];
const FILE: &str = "engine.json";
const PATIENCE: Duration = Duration::from_secs(120);

/// The engine and the address of its daemon. It is saved with each batch, so that a command in any shell finds the
/// containers.
#[derive(Clone, Serialize, Deserialize)]
pub struct ContainerEngine {
    pub program: String,
    pub is_podman: bool,
    /// The engine's CPUs. In a virtual machine they are fewer than this machine's.
    pub cpus: Option<u64>,
    address: BTreeMap<String, String>,
}

/// What the engine says of a container.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Inspection {
    status: String,
    pub exit_code: i32,
    #[serde(rename = "OOMKilled", default)]
    pub out_of_memory: bool,
    #[serde(default)]
    pub error: String,
}

impl Inspection {
    pub fn is_unstarted(&self) -> bool {
        ["created", "configured", "initialized"].contains(&&*self.status)
    }

    pub fn is_over(&self) -> bool {
        self.is_unstarted() || ["exited", "stopped", "dead", "removing"].contains(&&*self.status)
    }
}

impl ContainerEngine {
    /// Describes the engine from its program's name alone. Nothing is run.
    pub fn named(program: String) -> Self {
        // Later commands start in other folders.
        let program = match std::path::absolute(&program) {
            Ok(path) if program.contains('/') => path.to_string_lossy().into_owned(),
            _ => program,
        };
        let is_podman = Path::new(&program).file_name().is_some_and(|name| name.to_string_lossy().contains("podman"));
        let address = ADDRESSES.into_iter().filter_map(|name| Some((name.to_owned(), std::env::var(name).ok()?)));
        Self { program, is_podman, cpus: None, address: address.collect() }
    }

    /// Asks the engine to describe itself, since a program called docker may be podman.
    pub fn probe(self) -> Result<Self, Diagnostic> {
        let said = self.ask(&["info", "--format", "{{json .}}"]).map_err(|why| self.is_down(&why))?;
        let info: Value = serde_json::from_str(&said).map_err(|_| self.is_down("its `info` is not JSON"))?;
        if let Some(why) = info["ServerErrors"][0].as_str() {
            return Err(self.is_down(why));
        }
        let cpus = info["NCPU"].as_u64().or(info["host"]["cpus"].as_u64()).filter(|cpus| *cpus > 0);
        Ok(Self { is_podman: info["host"].is_object(), cpus, ..self })
    }

    pub fn of(batch_folder: &BatchFolder) -> Result<Self, Diagnostic> {
        serde_json::from_str(&batch_folder.read(FILE)?).map_err(|error| damaged(&batch_folder.0.join(FILE), &error))
    }

    pub fn save(&self, batch_folder: &BatchFolder) -> Result<(), Diagnostic> {
        write_whole(&batch_folder.0.join(FILE), &serde_json::to_vec(self).unwrap_or_default())
    }

    pub fn is_down(&self, why: &str) -> Diagnostic {
        Diagnostic::error(format!("`{}` does not answer: {why}", self.program))
            .kind(ErrorKind::Unreachable)
            .hint(format!("start it, and see that `{} info` works", self.program))
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        ADDRESSES.iter().for_each(|name| _ = command.env_remove(name));
        command.envs(&self.address).stdin(Stdio::null());
        command
    }

    /// Runs a short command. Returns what it prints, or the reason that it gives for its failure.
    pub fn ask(&self, args: &[&str]) -> Result<String, String> {
        let began = Instant::now();
        self.run(args, || began.elapsed() > PATIENCE)
    }

    /// Does the same as `ask` for a command that may take any time. The command is killed once `is_unwanted` holds.
    pub fn run(&self, args: &[impl AsRef<str>], is_unwanted: impl Fn() -> bool) -> Result<String, String> {
        let mut command = self.command();
        command.args(args.iter().map(AsRef::as_ref)).stdout(Stdio::piped()).stderr(Stdio::piped());
        let child = command.spawn().map_err(|error| format!("cannot start it: {error}"))?;
        let (pid, (sender, receiver)) = (Pid::from_child(&child), mpsc::channel());
        std::thread::spawn(move || sender.send(child.wait_with_output()));
        let Output { status, stdout, stderr } = loop {
            match receiver.recv_timeout(Duration::from_millis(100)) {
                Ok(output) => break output.map_err(|error| error.to_string())?,
                Err(RecvTimeoutError::Timeout) if !is_unwanted() => {}
                Err(_) => {
                    _ = kill_process(pid, Signal::KILL);
                    return Err("it was given up on".to_owned());
                }
            }
        };
        match status.success() {
            true => Ok(String::from_utf8_lossy(&stdout).into_owned()),
            false => {
                Err(complaint(&String::from_utf8_lossy(&stderr)).unwrap_or_else(|| format!("it ended with {status}")))
            }
        }
    }

    /// Returns `None` if there is no such container.
    pub fn inspect(&self, name: &str) -> Result<Option<Inspection>, Diagnostic> {
        match self.ask(&["container", "inspect", "--format", "{{json .State}}", name]) {
            Ok(state) => serde_json::from_str(&state).map(Some).map_err(|error| self.is_down(&error.to_string())),
            Err(why) if why.to_lowercase().contains("no such container") => Ok(None),
            Err(why) => Err(self.is_down(&why)),
        }
    }
}

/// Returns the line of an engine's output that says what went wrong.
pub(super) fn complaint(stderr: &str) -> Option<String> {
    let is_advice = |line: &str| {
        line.contains("--help'")
            || ["Usage:", "Error: failed to start containers"].iter().any(|start| line.starts_with(start))
    };
    let line = stderr.lines().map(str::trim).rfind(|line| !line.is_empty() && !is_advice(line))?;
    let prefixes = ["docker: ", "Error: ", "Error response from daemon: "];
    Some(prefixes.iter().fold(line, |line, prefix| line.strip_prefix(prefix).unwrap_or(line)).to_owned())
}
