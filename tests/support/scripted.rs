//! Local sweeps whose runs are a shell script, which a test steers through files and never by the clock.

use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use serde_json::Value;

use super::{Output, Sandbox, column, eventually};

/// `await FILE` gives up once the sandbox is gone, so that a failed test leaves no process.
const PRELUDE: &str = r#"i=$SWEEP_RUN_INDEX
await() { until [ -e "$1" ]; do [ -e run.sh ] || exit 99; sleep 0.05; done; }
note() { printf '%s\n' "$2" >"$1.partial" && mv "$1.partial" "$1"; }
"#;

/// The launch id that `start` and `apply` give.
pub const ID: &str = "brave-otter";

/// The sweep `t`, with `rest` as the end of its file. In `script`, `$i` is the run's index.
pub fn scripted(script: &str, rest: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("run.sh", format!("{PRELUDE}{script}\n")).define(rest);
    sandbox
}

impl Sandbox {
    pub fn define(&self, rest: &str) -> &Self {
        self.write("sweep.toml", format!("name = 't'\ntarget = 'local'\ncommand = ['/bin/sh', 'run.sh']\n{rest}\n"))
    }

    #[track_caller]
    pub fn start(&self) -> &Self {
        self.sweep(&["apply", "sweep.toml", "--launch-id", ID]).success();
        self
    }

    pub fn apply_and_wait(&self) -> Output {
        self.sweep(&["apply", "sweep.toml", "--launch-id", ID, "--wait"])
    }

    /// One field of each run in `sweep status`.
    #[track_caller]
    pub fn of_runs(&self, id: &str, field: &str) -> Value {
        column(&self.sweep(&["status", id, "-o", "json"]).success().json()["runs"], field)
    }

    #[track_caller]
    pub fn await_states(&self, id: &str, states: Value) {
        eventually(&format!("the runs are {states}"), || self.of_runs(id, "state") == states);
    }

    #[track_caller]
    pub fn logs_of(&self, args: &[&str]) -> String {
        self.sweep(&[&["logs", ID], args].concat()).success().stdout
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    /// The line in a file that a script has yet to `note`.
    #[track_caller]
    pub fn await_note(&self, name: &str) -> String {
        eventually(&format!("there is a file {name}"), || self.has(name));
        self.read(name).trim_end().to_owned()
    }

    #[track_caller]
    fn noted_pid(&self, name: &str) -> Pid {
        Pid::from_raw(self.await_note(name).parse().unwrap()).unwrap()
    }

    #[track_caller]
    pub fn signal_noted(&self, name: &str, signal: Signal) {
        kill_process(self.noted_pid(name), signal).unwrap();
    }

    /// Waits for the end of the process whose id a script has noted. Where nothing reaps orphans, it stays a zombie.
    #[track_caller]
    pub fn await_end_of(&self, name: &str) {
        let pid = self.noted_pid(name);
        let is_zombie = || {
            std::fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_nonzero()))
                .is_ok_and(|stat| stat.contains(") Z "))
        };
        eventually(&format!("{name} has ended"), || test_kill_process(pid).is_err() || is_zombie());
    }
}
