//! Attaches to a container through the engine's `exec`.

use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use super::keeper::Keeper;
use super::runtime::DockerRuntime;
use crate::model::error::{Diagnostic, Result};
use crate::targets::host::folder::ContainerFolder;
use crate::targets::terminal::{RELAY, RunningContainer, Session, Terminal, attach_through, forward_to, relay};

impl DockerRuntime {
    fn keeper(&self, running: RunningContainer<'_>) -> Result<Keeper, Diagnostic> {
        let container = ContainerFolder::from_id(&self.launches.join(running.launch_id), running.container_id)
            .ok_or_else(|| {
                Diagnostic::error(format!("`{}` has no container {}", running.launch_id, running.container_id))
            })?;
        Keeper::new(&container)
    }
}

impl Terminal for DockerRuntime {
    fn attach(&self, container: RunningContainer<'_>, session: &Session<'_>) -> Result<i32> {
        let Keeper { engine, name, .. } = self.keeper(container)?;
        let mut exec = engine.command();
        exec.args(["exec", "--interactive"]).args(session.has_terminal.then_some("--tty"));
        attach_through(exec.arg(name).args(session.command).stdin(Stdio::inherit()), session.interrupt)
    }

    fn forward(&self, container: RunningContainer<'_>, port: u16, connection: TcpStream) -> Result<()> {
        if self.shares_loopback(container) {
            return forward_to((Ipv4Addr::LOCALHOST, port).into(), connection);
        }
        let Keeper { engine, name, .. } = self.keeper(container)?;
        let port = port.to_string();
        if engine.ask(&["exec", &name, "/bin/sh", "-c", RELAY]).is_err() {
            let published = engine.ask(&["port", &name, &port]).unwrap_or_default();
            let address = published.lines().find_map(|line| line.parse::<SocketAddr>().ok()).ok_or_else(|| {
                Diagnostic::error(format!("cannot reach port {port}: the image has neither python3 nor busybox"))
                    .hint("list the port in `container.ports`, and listen on 0.0.0.0")
            })?;
            return forward_to(address, connection);
        }
        let mut exec = engine.command();
        exec.args(["exec", "--interactive", &name, "/bin/sh", "-c", RELAY, "sweep", &port]);
        let started = UnixStream::pair().and_then(|(near, far)| {
            exec.stdin(OwnedFd::from(far.try_clone()?)).stdout(OwnedFd::from(far)).stderr(Stdio::null());
            Ok((near, exec.spawn()?))
        });
        drop(exec);
        let (near, mut exec) = started.map_err(|error| engine.is_down(&error.to_string()))?;
        relay(&connection, &near, &near, |near| _ = near.shutdown(Shutdown::Write));
        match exec.wait().is_ok_and(|status| status.success()) {
            true => Ok(()),
            false => {
                Err(Diagnostic::error(format!("cannot reach port {port}: nothing in the container answers")).into())
            }
        }
    }

    fn shares_loopback(&self, container: RunningContainer<'_>) -> bool {
        let Ok(Keeper { engine, name, .. }) = self.keeper(container) else { return false };
        let network = engine.ask(&["container", "inspect", "--format={{.HostConfig.NetworkMode}}", &name]);
        // On other systems, the engine's host is a virtual machine.
        cfg!(target_os = "linux") && network.is_ok_and(|network| network.trim() == "host")
    }
}
