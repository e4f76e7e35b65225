//! The user's own `ssh`, with one connection that every command shares.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::socket;
use crate::model::error::{Diagnostic, Error, ErrorKind, Result};
use crate::targets::environment::{Environment, Interrupt, interrupted};

/// How long a connection of ours stays open after its last use.
const KEPT_OPEN: &str = "ControlPersist=8h";
/// This bounds a login that asks nobody, and the wait for one that another process has begun.
const LONGEST_LOGIN: Duration = Duration::from_secs(120);
/// What ssh says when a person could have helped it. Its exit code is 255 for every fault.
const REFUSALS: [&str; 3] = ["Permission denied", "Host key verification failed", "Too many authentication failures"];

pub struct Ssh {
    /// The program, and the options that the user gave it.
    words: Vec<String>,
    host: String,
    /// The user's settings for this host, as `ssh -G` prints them.
    config: HashMap<String, String>,
    /// Our own control socket. There is none if the user's config keeps connections open by itself.
    socket: Option<PathBuf>,
}

/// Which control socket a command goes through.
#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Users,
    Ours,
}

struct Finished {
    has_succeeded: bool,
    said: String,
}

impl Ssh {
    /// Reads the user's settings, and does not connect.
    pub fn new(host: &str, environment: &Environment) -> Result<Self> {
        check_host(host)?;
        let line = std::env::var("SWEEP_SSH").ok().filter(|line| !line.trim().is_empty());
        let words = shlex::split(line.as_deref().unwrap_or("ssh")).filter(|words| !words.is_empty());
        let words = words.ok_or_else(|| {
            Error::usage(Diagnostic::error("$SWEEP_SSH is not a command line").hint("write it as `ssh -F FILE`"))
        })?;
        let mut ssh = Self { words, host: host.to_owned(), config: HashMap::new(), socket: None };
        // With any option of ours, the answer would not be the user's settings.
        let mut asking = ssh.program();
        asking.args(["-G", "--", host]);
        let Finished { has_succeeded, said } = ssh.run_quietly(asking)?;
        if !has_succeeded {
            let error = Diagnostic::error(format!("ssh cannot read its settings for `{host}`: {}", last_line(&said)));
            return Err(error.hint("$SWEEP_SSH, if it is set, must take OpenSSH's options").into());
        }
        let settings = said.lines().filter_map(|line| line.split_once(' '));
        ssh.config = settings.map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
        let shares = ssh.config.get("controlmaster").is_some_and(|mode| mode.starts_with("auto"));
        if !(shares && ssh.has("controlpath") && ssh.has("controlpersist")) {
            let place = ["user", "hostname", "port", "proxyjump", "proxycommand"].map(|key| ssh.config.get(key));
            ssh.socket = Some(socket::path_for(&format!("{:?}", (&environment.state_dir, &ssh.words, host, place)))?);
        }
        Ok(ssh)
    }

    fn has(&self, setting: &str) -> bool {
        self.config.get(setting).is_some_and(|value| !["none", "no", "false", "0"].contains(&value.as_str()))
    }

    fn program(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]);
        command
    }

    fn command(&self, route: Route, options: &[&str]) -> Command {
        let mut command = self.program();
        if let (Route::Ours, Some(socket)) = (route, &self.socket) {
            command.arg("-S").arg(socket).arg("-oClearAllForwardings=yes");
        }
        // These bound the wait for a network that has gone. The user's own figures win.
        command.args((!self.has("connecttimeout")).then_some("-oConnectTimeout=20"));
        command.args((!self.has("serveraliveinterval")).then_some("-oServerAliveInterval=10"));
        command.args(["-x", "-oRemoteCommand=none"]).args(options).arg("--").arg(&self.host);
        command
    }

    /// Returns a command that goes through the open connection. The caller may add what to run there.
    pub fn session(&self, route: Route, options: &[&str]) -> Command {
        self.command(
            route,
            &[&["-oControlMaster=no", "-oBatchMode=yes", "-oClearAllForwardings=yes"], options].concat(),
        )
    }

    /// Finds a connection that is open, and prefers one that the user opened.
    fn open_route(&self) -> Result<Option<Route>> {
        let ours = self.socket.as_ref().is_some_and(|socket| socket.exists());
        for (route, may_be_open) in [(Route::Users, self.has("controlpath")), (Route::Ours, ours)] {
            if may_be_open && self.run_quietly(self.command(route, &["-O", "check"]))?.has_succeeded {
                return Ok(Some(route));
            }
        }
        Ok(None)
    }

    /// Logs in, unless a connection is open. The connection outlives this process.
    pub fn connect(&self, interrupt: &dyn Interrupt) -> Result<Route> {
        if let Some(route) = self.open_route()? {
            return Ok(route);
        }
        let _lock = self.socket.as_deref().map(|socket| LoginLock::take(socket, interrupt)).transpose()?;
        if let Some(route) = self.open_route()? {
            return Ok(route);
        }
        tracing::debug!(host = self.host, "logging in");
        let route = if self.socket.is_some() { Route::Ours } else { Route::Users };
        let log_in = |options: &[&str]| {
            let sharing: &[&str] = if route == Route::Ours { &["-oControlMaster=auto", "-o", KEPT_OPEN] } else { &[] };
            let mut command = self.command(route, &[&["-T"], sharing, options].concat());
            command.arg("exit 0");
            command
        };
        let terminal = foreground_terminal();
        let mut kind = ErrorKind::Unreachable;
        // A first try that asks nothing keeps banners off the screen. But a jump host would ask in both tries.
        if terminal.is_none() || !(self.has("proxyjump") || self.has("proxycommand")) {
            let Finished { has_succeeded, said } = self.run_quietly(log_in(&["-oBatchMode=yes"]))?;
            if has_succeeded {
                return Ok(route);
            } else if !REFUSALS.iter().any(|refusal| said.contains(refusal)) {
                return Err(self.unreachable(last_line(&said)));
            } else if terminal.is_none() {
                let error = Diagnostic::error(format!("cannot log in to `{}`: {}", self.host, last_line(&said)));
                let hint = "there is no terminal on which ssh could ask for a password, a code or a host key; run one \
                            `sweep` command for this host on a terminal, and later ones use its connection";
                return Err(Error::new(ErrorKind::Denied, error.hint(hint)));
            }
            kind = ErrorKind::Denied;
        }
        // A server's instructions, such as which second factors there are, come on stderr.
        let mut asking = log_in(&[]);
        asking.stdin(Stdio::null()).stdout(Stdio::null()).stderr(terminal.map_or_else(Stdio::null, Stdio::from));
        match asking.status().map_err(|error| self.cannot_run(&error))?.success() {
            true => Ok(route),
            false if interrupt.happened() => Err(interrupted()),
            false => Err(Error::new(kind, Diagnostic::error(format!("ssh could not log in to `{}`", self.host)))),
        }
    }

    /// The output goes to a file, since a connection that stays open could keep a pipe open too.
    fn run_quietly(&self, mut command: Command) -> Result<Finished> {
        let mut run = || {
            let mut file = tempfile::tempfile()?;
            command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file.try_clone()?).process_group(0);
            let (mut child, began) = (command.spawn()?, Instant::now());
            while child.try_wait()?.is_none() {
                if began.elapsed() > LONGEST_LOGIN {
                    return child.kill().and_then(|()| child.wait()).map(|_| None);
                }
                std::thread::sleep((began.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(50)));
            }
            let mut said = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut said))?;
            Ok(Some(Finished { has_succeeded: child.wait()?.success(), said: String::from_utf8_lossy(&said).into() }))
        };
        run().map_err(|error| self.cannot_run(&error))?.ok_or_else(|| self.unreachable("ssh got no answer"))
    }

    fn cannot_run(&self, error: &io::Error) -> Error {
        let error = Diagnostic::error(format!("cannot run `{}`: {error}", self.words[0]));
        error.hint("install OpenSSH's client, or name one in $SWEEP_SSH").into()
    }

    fn unreachable(&self, why: &str) -> Error {
        let error = Diagnostic::error(format!("cannot reach `{}`: {why}", self.host));
        Error::new(ErrorKind::Unreachable, error.hint(format!("`ssh {}` must work from here", self.host)))
    }
}

/// ssh puts a host's and a user's name into shell text, such as a `ProxyCommand`, so `--` alone is not enough.
fn check_host(host: &str) -> Result<(), Diagnostic> {
    let is_name = |name: &str| {
        !name.is_empty()
            && !name.starts_with('-')
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-:+".contains(letter))
    };
    if host.split('@').all(is_name) {
        return Ok(());
    }
    let error = Diagnostic::error(format!("{host:?} is not the name of a host")).kind(ErrorKind::InvalidSweep);
    Err(error.hint("write NAME or USER@NAME, and keep ssh's options in ~/.ssh/config"))
}

/// Returns this process's terminal, unless it has none or is a background job there.
fn foreground_terminal() -> Option<File> {
    let terminal = File::options().write(true).open("/dev/tty").ok()?;
    (rustix::termios::tcgetpgrp(&terminal).ok()? == rustix::process::getpgrp()).then_some(terminal)
}

/// ssh's own complaint comes after any banner.
pub fn last_line(said: &str) -> &str {
    said.lines().map(str::trim).rfind(|line| !line.is_empty()).unwrap_or("it gave no reason")
}

/// Keeps two commands from logging in at once, which would ask for a second factor twice.
struct LoginLock {
    path: PathBuf,
    _file: File,
}

impl LoginLock {
    fn take(socket: &Path, interrupt: &dyn Interrupt) -> Result<Self> {
        let (path, began) = (socket.with_extension("lock"), Instant::now());
        let failed = |error| Diagnostic::error(format!("cannot lock {}: {error}", path.display()));
        let file = File::create(&path).map_err(failed)?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self { path, _file: file }),
                Err(TryLockError::Error(error)) => return Err(failed(error).into()),
                Err(TryLockError::WouldBlock) if interrupt.happened() => return Err(interrupted()),
                Err(TryLockError::WouldBlock) if began.elapsed() > LONGEST_LOGIN => {
                    let error = Diagnostic::error("another `sweep` command is still logging in to this host");
                    return Err(Error::new(ErrorKind::Unreachable, error.hint("answer it, or end it")));
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(50)),
            }
        }
    }
}

impl Drop for LoginLock {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}

#[cfg(test)]
mod tests {
    use super::check_host;

    #[test]
    fn a_host_is_never_an_option_or_shell_text() {
        for host in ["login", "ada@login-2.example.edu", "ada@example.edu@login", "fe80::1"] {
            assert!(check_host(host).is_ok(), "{host}");
        }
        for host in ["", "-V", "ada@-V", "@login", "a b", "a;b", "$(a)", "`a`", "a\nb", "%h", "ssh://login"] {
            assert!(check_host(host).is_err(), "{host}");
        }
    }
}
