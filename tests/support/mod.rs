//! What the suites share, starting with a sealed place to run the real `sweep` in: its own folder, home, state and
//! kubeconfig.

#![allow(dead_code, reason = "each test binary uses its own part")]

pub mod engine;
pub mod git;
pub mod http;
pub mod pty;
pub mod scripted;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

pub const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

/// Every file beneath a folder, at any depth.
pub fn files_beneath(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_beneath(&path) } else { vec![path] }).collect()
}

pub struct Sandbox {
    _folder: TempDir,
    root: PathBuf,
    env: Vec<(String, String)>,
}

impl Sandbox {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for name in ["project", "home"] {
            fs::create_dir(root.join(name)).unwrap();
        }
        Self { _folder: folder, root, env: Vec::new() }
    }

    /// A sandbox whose `sweep.toml` is `text`.
    pub fn with(text: &str) -> Self {
        let sandbox = Self::new();
        sandbox.write("sweep.toml", text);
        sandbox
    }

    pub fn env(mut self, name: &str, value: impl AsRef<Path>) -> Self {
        self.env.push((name.to_owned(), value.as_ref().display().to_string()));
        self
    }

    /// A path in the project folder, which is the working directory. Home is `../home`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join("project").join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Any program, with nothing of this machine's environment but `PATH`.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.path(""))
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", self.root.join("home"))
            .env("USER", "ada")
            .env("KUBECONFIG", self.root.join("home/kubeconfig"))
            .env("SWEEP_STATE_DIR", self.root.join("state"))
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .envs(self.env.iter().cloned())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn spawn(&self, args: &[&str]) -> Child {
        self.program(env!("CARGO_BIN_EXE_sweep")).args(args).spawn().unwrap()
    }

    pub fn sweep(&self, args: &[&str]) -> Output {
        self.finish(self.spawn(args))
    }

    pub fn finish(&self, child: Child) -> Output {
        let output = child.wait_with_output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let stderr = text(&output.stderr).replace(self.root.to_str().unwrap(), "[sandbox]");
        Output { code: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr }
    }

    /// `sweep plan sweep.toml -o json`, with further arguments.
    #[track_caller]
    pub fn plan(&self, args: &[&str]) -> serde_json::Value {
        self.sweep(&[&["plan", "sweep.toml", "-o", "json"], args].concat()).success().json()
    }

    /// The configs of the planned runs.
    #[track_caller]
    pub fn configs(&self, args: &[&str]) -> serde_json::Value {
        column(&self.plan(args)["runs"], "config")
    }

    /// What `sweep plan sweep.toml` says as it refuses the file.
    #[track_caller]
    pub fn refusal(&self, args: &[&str]) -> String {
        let output = self.sweep(&[&["plan", "sweep.toml"], args].concat()).exits(1);
        assert_eq!(output.stdout, "");
        output.stderr
    }
}

#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n--- stdout\n{}\n--- stderr\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    /// Checks that stderr holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert_contains(&self.stderr, text);
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}:\n{}", self.stdout))
    }
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}

/// One field of each object in a JSON list.
pub fn column(list: &serde_json::Value, field: &str) -> serde_json::Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

/// Waits for something that must happen. The limit only ends a test that has already failed.
///
/// The longer a look takes, the longer the pause after it, which leaves the CPU to whatever is awaited.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    loop {
        let look = Instant::now();
        if holds() {
            return;
        }
        assert!(start.elapsed() < Duration::from_secs(180), "gave up waiting until {what}");
        let shortest = start.elapsed().clamp(Duration::from_millis(10), Duration::from_millis(100));
        std::thread::sleep((look.elapsed() * 3).clamp(shortest, Duration::from_millis(500)));
    }
}

pub fn signal(child: &Child, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_child(child), signal).unwrap();
}
