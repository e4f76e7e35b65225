//! `sweep` on a real terminal, which a test types on, reads and resizes.

use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::pty::{grantpt, ptsname, unlockpt};
use rustix::termios::{Winsize, tcgetattr, tcsetwinsize};

use super::{Output, Sandbox, eventually};

pub struct Pty {
    pub child: Child,
    master: File,
    slave: File,
    modes: String,
    screen: Vec<u8>,
    /// How much of the screen `expect` has passed.
    seen: usize,
}

impl Pty {
    /// The terminal has 24 rows and 80 columns, and calls itself `vt100`.
    pub fn start(sandbox: &Sandbox, args: &[&str]) -> Self {
        // `openpt` has no CLOEXEC on macOS, where this must compile too.
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let master = File::from(rustix::fs::open("/dev/ptmx", flags, Mode::empty()).unwrap());
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let slave = File::from(rustix::fs::open(ptsname(&master, []).unwrap(), flags, Mode::empty()).unwrap());
        resize(&master, 24, 80);
        let (modes, stream) = (modes_of(&slave), || slave.try_clone().unwrap());
        let mut command = sandbox.program("setsid");
        command.args(["--ctty", env!("CARGO_BIN_EXE_sweep")]).args(args).env("TERM", "vt100");
        let child = command.stdin(stream()).stdout(stream()).stderr(stream()).spawn().unwrap();
        Self { child, master, slave, modes, screen: Vec::new(), seen: 0 }
    }

    pub fn resize(&self, rows: u16, columns: u16) {
        resize(&self.master, rows, columns);
    }

    pub fn type_in(&mut self, keys: &str) -> &mut Self {
        self.master.write_all(keys.as_bytes()).unwrap();
        self
    }

    fn unseen(&mut self) -> String {
        while poll(&mut [PollFd::new(&self.master, PollFlags::IN)], Some(&Timespec::default())).unwrap() > 0 {
            let mut chunk = [0; 4096];
            let length = self.master.read(&mut chunk).unwrap();
            self.screen.extend(&chunk[..length]);
        }
        String::from_utf8_lossy(&self.screen[self.seen..]).into_owned()
    }

    /// Waits for `text` to be shown, and gives what came between the last such text and it.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> String {
        let mut found = None;
        eventually(&format!("the terminal shows `{text}`"), || {
            let has_ended = self.child.try_wait().unwrap().is_some();
            found = self.unseen().split_once(text).map(|(before, _)| before.to_owned());
            assert!(found.is_some() || !has_ended, "sweep ended before it showed `{text}`");
            found.is_some()
        });
        let before = found.unwrap();
        self.seen += before.len() + text.len();
        before
    }

    /// Waits until a shell is reading, so that what is typed next goes to it.
    #[track_caller]
    pub fn await_shell(&mut self) -> &mut Self {
        self.expect("attaching to");
        assert_eq!(self.ask("echo here"), "here");
        self
    }

    /// What a command of one line prints. The marks around it differ from their own echo.
    #[track_caller]
    pub fn ask(&mut self, command: &str) -> String {
        self.type_in(&format!("echo '<''<'\"$({command})\"'>''>'\n")).expect("<<");
        self.expect(">>").replace('\r', "")
    }

    /// Waits for the end, and checks the exit code and that the terminal is as it was.
    #[track_caller]
    pub fn exits(&mut self, code: i32) -> &mut Self {
        eventually("sweep ends", || {
            self.unseen();
            self.child.try_wait().unwrap().is_some()
        });
        assert_eq!(self.child.wait().unwrap().code(), Some(code));
        assert_eq!(modes_of(&self.slave), self.modes);
        self
    }

    /// The local port of the next line about forwarding.
    #[track_caller]
    pub fn forwarded_port(&mut self) -> u16 {
        self.expect("forwarding 127.0.0.1:");
        self.expect(" to port").parse().unwrap()
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
        if std::thread::panicking() {
            self.unseen();
            eprintln!("--- the terminal\n{}", String::from_utf8_lossy(&self.screen));
        }
    }
}

fn resize(master: &File, ws_row: u16, ws_col: u16) {
    tcsetwinsize(master, Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
}

fn modes_of(terminal: &File) -> String {
    format!("{:?}", tcgetattr(terminal).unwrap())
}

/// `sweep` with no terminal, and `input` on a pipe.
pub fn piped(sandbox: &Sandbox, args: &[&str], input: &str) -> Output {
    let mut child = sandbox.program(env!("CARGO_BIN_EXE_sweep")).args(args).stdin(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input.as_bytes()));
        sandbox.finish(child)
    })
}

/// The whole reply to a request for `path`; empty if the connection is closed at once.
pub fn http_get(port: u16, path: &str) -> String {
    let (mut connection, mut reply) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
    _ = write!(connection, "GET {path} HTTP/1.0\r\n\r\n").and_then(|()| connection.read_to_string(&mut reply));
    reply
}
