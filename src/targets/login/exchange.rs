//! Carries one script and its streams to a process, and the reply back.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{OFlags, fcntl_setfl};

use super::frame::{FrameReader, Marker, Stage};

/// ssh notices a dead connection sooner, unless it is one that the user opened without `ServerAliveInterval`.
pub const LONGEST_SILENCE: Duration = Duration::from_secs(300);
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
const CHUNK: usize = 1 << 16;

pub struct Exchange<'a> {
    /// The script begins only when it has all of this.
    pub whole_input: &'a [u8],
    /// This follows, and is not touched until the script has begun.
    pub input: Option<&'a mut dyn Read>,
    pub output: &'a mut dyn Write,
    pub is_abandoned: &'a dyn Fn() -> bool,
}

pub enum Ending {
    Replied {
        code: i32,
        stderr: String,
    },
    /// The process ended without a sign of the script, and said this.
    NotBegun(String),
    CutOff,
    Silent,
    Abandoned,
}

/// A process that is killed when its reply is in, since what the script left running may keep it alive.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

struct Incoming {
    pipe: Option<PipeReader>,
    frame: FrameReader,
}

impl Incoming {
    fn new(pipe: Option<impl Into<OwnedFd>>, marker: &Marker) -> io::Result<Self> {
        Ok(Self { pipe: pipe.map(without_blocking).transpose()?, frame: marker.reader() })
    }

    /// Takes what has arrived, and returns whether there was anything.
    fn receive(&mut self, chunk: &mut [u8], output: &mut dyn Write) -> io::Result<bool> {
        let Some(pipe) = &mut self.pipe else { return Ok(false) };
        match pipe.read(chunk) {
            Err(error) if is_passing(&error) => return Ok(false),
            Ok(0) | Err(_) => self.pipe = None,
            Ok(length) => self.frame.feed(&chunk[..length], output).and_then(|()| output.flush())?,
        }
        if matches!(self.frame.stage, Stage::Ended { .. }) {
            self.pipe = None;
        }
        Ok(true)
    }
}

fn without_blocking<P: From<OwnedFd>>(pipe: impl Into<OwnedFd>) -> io::Result<P> {
    let pipe = pipe.into();
    fcntl_setfl(&pipe, OFlags::NONBLOCK)?;
    Ok(pipe.into())
}

fn is_passing(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted)
}

impl Exchange<'_> {
    /// `shell` leads to an `sh` that runs `READ_AND_RUN`. An error is this machine's, such as one from `output`.
    pub fn run(&mut self, mut shell: Command, script: &str) -> io::Result<Ending> {
        // In a group of its own, it is spared the Ctrl-C that asks us to undo what it does.
        shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let (marker, mut process) = (Marker::random(), Running(shell.spawn()?));
        let mut stdin: Option<PipeWriter> = process.0.stdin.take().map(without_blocking).transpose()?;
        let mut stdout = Incoming::new(process.0.stdout.take(), &marker)?;
        let mut stderr = Incoming::new(process.0.stderr.take(), &marker)?;
        let (mut unsent, mut sent) = (marker.request(script, self.whole_input), 0);
        let (mut chunk, mut complaints, mut last_sign) = (vec![0; CHUNK], Vec::new(), Instant::now());

        while stdout.pipe.is_some() || stderr.pipe.is_some() {
            if sent == unsent.len() && stdin.is_some() {
                match &mut self.input {
                    None => stdin = None,
                    Some(_) if stdout.frame.stage == Stage::Before => {}
                    Some(input) => {
                        unsent.clear();
                        sent = 0;
                        if input.take(CHUNK as u64).read_to_end(&mut unsent)? == 0 {
                            stdin = None;
                        }
                    }
                }
            }
            wait_for_any(stdin.as_ref().filter(|_| sent < unsent.len()), [&stdout, &stderr]);
            let sent_before = sent;
            match stdin.as_mut().map(|pipe| pipe.write(&unsent[sent..])) {
                Some(Ok(length)) => sent += length,
                // A script need not read its input.
                Some(Err(error)) if !is_passing(&error) => stdin = None,
                _ => {}
            }
            let has_output = stdout.receive(&mut chunk, self.output)?;
            let has_complaint = stderr.receive(&mut chunk, &mut complaints)?;
            if (self.is_abandoned)() {
                return Ok(Ending::Abandoned);
            } else if has_output || has_complaint || sent > sent_before {
                last_sign = Instant::now();
            } else if last_sign.elapsed() > LONGEST_SILENCE {
                return Ok(Ending::Silent);
            }
        }
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ok(match stdout.frame.stage {
            Stage::Ended { code } => Ending::Replied { code, stderr: text(&complaints) },
            Stage::Before if stderr.frame.stage == Stage::Before => Ending::NotBegun(text(&stderr.frame.noise)),
            Stage::Before | Stage::Inside => Ending::CutOff,
        })
    }
}

/// Returns when one of the pipes is ready, or after a tick.
fn wait_for_any(outgoing: Option<&PipeWriter>, incoming: [&Incoming; 2]) {
    let readers = incoming.into_iter().filter_map(|stream| Some((stream.pipe.as_ref()?.as_fd(), PollFlags::IN)));
    let pipes = readers.chain(outgoing.map(|pipe| (pipe.as_fd(), PollFlags::OUT)));
    _ = poll(&mut pipes.map(|(pipe, event)| PollFd::from_borrowed_fd(pipe, event)).collect::<Vec<_>>(), Some(&TICK));
}
