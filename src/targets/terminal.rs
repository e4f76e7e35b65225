//! Reaching into a container that is running: a command on this terminal, and its ports.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::environment::{Interrupt, interrupted};
use crate::model::error::{Diagnostic, Diagnostics, Result};

/// How often a session looks whether it has been interrupted.
pub const TICK: Duration = Duration::from_millis(25);

/// Joins its standard streams to the port `$1` of the container's loopback.
/// Without `$1` it only says whether the image has the means. A plain `nc` would outlast the server's close.
pub const RELAY: &str = r#"if command -v python3 >/dev/null; then [ -z "$1" ] || exec python3 -c '
import os, socket, sys, threading
far = socket.create_connection(("localhost", int(sys.argv[1])))
def send():
    for chunk in iter(lambda: os.read(0, 65536), b""): far.sendall(chunk)
    far.shutdown(socket.SHUT_WR)
threading.Thread(target=send, daemon=True).start()
for chunk in iter(lambda: far.recv(65536), b""): sys.stdout.buffer.write(chunk); sys.stdout.buffer.flush()
' "$1"
elif command -v busybox >/dev/null; then
  [ -z "$1" ] || exec busybox nc 127.0.0.1 "$1" -e sh -c 'cat <&3 4>&- 2>&- & exec cat >&4' 3<&0 4>&1
else exit 1; fi"#;

#[derive(Clone, Copy, Debug)]
pub struct RunningContainer<'a> {
    pub launch_id: &'a str,
    /// As in `RunStatus::container_id`.
    pub container_id: &'a str,
}

pub struct Session<'a> {
    /// The command to run. It finds the run's folder and variables by itself.
    pub command: &'a [String],
    /// Whether the command gets a terminal, whose size follows this one's. Otherwise it gets three plain streams.
    pub has_terminal: bool,
    pub interrupt: &'a dyn Interrupt,
}

pub trait Terminal: Send + Sync {
    /// Finds, before a machine is taken, whether this user may attach to it, and forward its ports.
    fn check_access(&self, _forwards: bool, _: &mut Diagnostics) -> Result<()> {
        Ok(())
    }

    /// Runs the command as the container's user, on this process's standard streams, and returns its exit code. The
    /// caller puts the terminal's modes back afterwards.
    fn attach(&self, container: RunningContainer<'_>, session: &Session<'_>) -> Result<i32>;

    /// Carries one connection to and from `port` on the container's loopback, until it ends.
    fn forward(&self, container: RunningContainer<'_>, port: u16, connection: TcpStream) -> Result<()>;

    /// Returns whether the container's loopback is this machine's, so that a port needs no forwarding to itself.
    fn shares_loopback(&self, _: RunningContainer<'_>) -> bool {
        false
    }
}

/// Implements `attach` for a target where a program of this machine does the work.
pub fn attach_through(program: &mut Command, interrupt: &dyn Interrupt) -> Result<i32> {
    let name = program.get_program().to_string_lossy().into_owned();
    let failed = |error| Diagnostic::error(format!("cannot run `{name}`: {error}"));
    let (mut child, mut has_hung_up) = (program.spawn().map_err(failed)?, false);
    loop {
        match child.try_wait().map_err(failed)? {
            Some(_) if interrupt.happened() => return Err(interrupted()),
            Some(status) => return Ok(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0))),
            // If the child were left behind, it would go on reading this terminal.
            None if interrupt.happened() && !has_hung_up => {
                has_hung_up = kill_process(Pid::from_child(&child), Signal::HUP).is_ok();
            }
            None => std::thread::sleep(TICK),
        }
    }
}

/// Implements `forward` for a target whose containers this machine can reach.
pub fn forward_to(address: SocketAddr, connection: TcpStream) -> Result<()> {
    let far = TcpStream::connect(address)
        .map_err(|error| Diagnostic::error(format!("cannot reach port {}: {error}", address.port())))?;
    relay(&connection, &far, &far, |far| _ = far.shutdown(Shutdown::Write));
    Ok(())
}

/// Copies both ways until the far side has finished sending. `close` tells it that this side has finished.
pub fn relay<W: Write + Send>(connection: &TcpStream, from: impl Read, mut to: W, close: impl FnOnce(W) + Send) {
    std::thread::scope(|scope| {
        scope.spawn(move || {
            copy(connection, &mut to);
            close(to);
        });
        copy(from, connection);
        _ = connection.shutdown(Shutdown::Both);
    });
}

/// This avoids `io::copy`, which splices into a pipe. Linux then keeps the pipe locked, against its reader too, while
/// `from` is silent.
fn copy(mut from: impl Read, mut to: impl Write) {
    let mut chunk = [0; 1 << 16];
    loop {
        match from.read(&mut chunk) {
            Ok(length @ 1..) if to.write_all(&chunk[..length]).and_then(|()| to.flush()).is_ok() => {}
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            _ => return,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn a_relay_through_a_pipe_answers_a_client_that_is_waiting() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        // This only ends a test that has already failed.
        client.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let ((connection, _), (from, to)) = (listener.accept().unwrap(), io::pipe().unwrap());
        let echo = std::thread::spawn(move || relay(&connection, from, to, drop));
        for byte in 0..100 {
            let mut answer = [0];
            client.write_all(&[byte]).and_then(|()| client.read_exact(&mut answer)).unwrap();
            assert_eq!(answer, [byte]);
        }
        client.shutdown(Shutdown::Write).unwrap();
        assert_eq!(client.read(&mut [0]).unwrap(), 0);
        echo.join().unwrap();
    }
}
