//! A `Shell` behind a program of this machine, such as `sh` itself, a container engine or `ssh`.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::environment::{Interrupt, interrupted};
use super::folders::{Shell, shell_is_lost};
use crate::model::error::{Diagnostic, Error, Result};

/// How often a wait looks whether it has been interrupted.
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

pub struct PipedShell<'a> {
    child: Child,
    input: ChildStdin,
    output: ChildStdout,
    /// Its standard error. Unlike a pipe, a file never makes it wait.
    complaints: File,
    interrupt: &'a dyn Interrupt,
}

impl<'a> PipedShell<'a> {
    pub fn start(program: &mut Command, interrupt: &'a dyn Interrupt) -> Result<Self, Diagnostic> {
        let name = program.get_program().to_string_lossy().into_owned();
        let failed = |error| Diagnostic::error(format!("cannot run `{name}`: {error}"));
        let complaints = tempfile::tempfile().map_err(failed)?;
        program.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(complaints.try_clone().map_err(failed)?);
        let mut child = program.spawn().map_err(failed)?;
        let pipes = child.stdin.take().zip(child.stdout.take());
        let (input, output) = pipes.ok_or_else(|| failed(std::io::ErrorKind::BrokenPipe.into()))?;
        Ok(Self { child, input, output, complaints, interrupt })
    }

    fn explain_end(&mut self) -> Error {
        // Ctrl-C reaches the program too.
        if self.interrupt.happened() {
            return interrupted();
        }
        let mut said = Vec::new();
        _ = self.complaints.rewind().and_then(|()| self.complaints.read_to_end(&mut said));
        let said = String::from_utf8_lossy(&said);
        // Docker ends with advice on its own usage.
        let last_line = said.lines().rfind(|line| !line.trim().is_empty() && !line.contains("--help'"));
        shell_is_lost(last_line.unwrap_or("the shell that reads them has ended"))
    }
}

impl Shell for PipedShell<'_> {
    fn send(&mut self, bytes: &[u8]) -> Result<()> {
        self.input.write_all(bytes).map_err(|_| self.explain_end())
    }

    fn receive(&mut self, buffer: &mut [u8]) -> Result<usize> {
        while !self.interrupt.happened() {
            if let Ok(1..) = poll(&mut [PollFd::new(&self.output, PollFlags::IN)], Some(&TICK)) {
                return match self.output.read(buffer) {
                    Ok(length @ 1..) => Ok(length),
                    _ => Err(self.explain_end()),
                };
            }
        }
        Err(interrupted())
    }
}

impl Drop for PipedShell<'_> {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
