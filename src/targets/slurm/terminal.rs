//! Attaches to a container through a further step of its job, so the nodes need take no ssh logins.

use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use super::description::{ContainerId, job_name};
use super::observe::Observer;
use crate::model::error::{Diagnostic, Result};
use crate::model::value::text::shell_words;
use crate::targets::runner::shell::stripped;
use crate::targets::terminal::{RELAY, RunningContainer, Session, Terminal, attach_through};

impl Observer {
    /// Returns a program of this machine, which runs `command` beside the container's runs.
    pub fn command_in(&self, running: RunningContainer<'_>, has_terminal: bool, command: &[String]) -> Result<Command> {
        let (ContainerId { batch, array, task }, _) = container_of(running)?;
        let enter = stripped(include_str!("../../../templates/slurm/enter.sh"));
        let (runner, name) = (format!("/{}/round-{batch}/runner.sh", running.launch_id), format!("{array}_{task}"));
        let mut words = vec!["/bin/sh", "-c", &enter, "sweep", &runner, &name];
        words.extend(command.iter().map(String::as_str));
        self.cluster.login.terminal(&self.step(running, has_terminal, &words)?, has_terminal)
    }

    /// Returns a script for the login node, which runs `words` on the container's node.
    fn step(&self, running: RunningContainer<'_>, has_terminal: bool, words: &[&str]) -> Result<String> {
        let (id, worker) = container_of(running)?;
        // A task keeps its name for good, and the script asks whether it still runs.
        let launch = self.recent(running.launch_id, Duration::MAX)?.ok_or_else(|| missing(running))?;
        let task = &launch.containers.get(&id).ok_or_else(|| missing(running))?.task;
        let variables = [
            ("name", &*job_name(&launch.status.header)),
            ("task", task),
            ("worker", &worker.unwrap_or(0).to_string()),
            ("streams", if has_terminal { "--pty" } else { "--unbuffered" }),
        ];
        let join = stripped(include_str!("../../../templates/slurm/join.sh"));
        self.cluster.script(&variables, &format!("set -- {}\n{join}", shell_words(words.iter().copied())))
    }
}

fn container_of(running: RunningContainer<'_>) -> Result<(ContainerId, Option<u32>), Diagnostic> {
    ContainerId::parse(running.container_id).ok_or_else(|| missing(running))
}

fn missing(running: RunningContainer<'_>) -> Diagnostic {
    Diagnostic::error(format!("`{}` has no container {}", running.launch_id, running.container_id))
}

impl Terminal for Observer {
    fn attach(&self, container: RunningContainer<'_>, session: &Session<'_>) -> Result<i32> {
        let mut command = self.command_in(container, session.has_terminal, session.command)?;
        attach_through(&mut command, session.interrupt)
    }

    /// An image shares its node's network, so the relay need not enter it.
    fn forward(&self, container: RunningContainer<'_>, port: u16, connection: TcpStream) -> Result<()> {
        let script = self.step(container, false, &["/bin/sh", "-c", RELAY, "sweep", &port.to_string()])?;
        if self.cluster.login.relay(&script, connection)? {
            return Ok(());
        }
        let why = "nothing on the job's node answers, or the node has neither python3 nor busybox";
        Err(Diagnostic::error(format!("cannot reach port {port}: {why}")).into())
    }
}
