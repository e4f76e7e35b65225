//! Finds and kills the process that steers a launch.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::{Sandbox, eventually};

/// A `sweep steer` that does not outlive a test which fails.
pub struct Steerer(pub std::process::Child);

impl Drop for Steerer {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

impl Steerer {
    pub fn start(sandbox: &Sandbox, id: &str) -> Self {
        let mut command = sandbox.program(env!("CARGO_BIN_EXE_sweep"));
        let log = std::fs::File::options().create(true).append(true).open(sandbox.path("../home/steered")).unwrap();
        Self(command.args(["steer", id]).stderr(log).spawn().unwrap())
    }

    /// Waits for its end, and checks its exit code.
    #[track_caller]
    pub fn exits(mut self, sandbox: &Sandbox, code: i32) {
        let said = || sandbox.read("../home/steered");
        let start = std::time::Instant::now();
        while self.0.try_wait().unwrap().is_none() {
            assert!(start.elapsed().as_secs() < 600, "the steering does not end:\n{}", said());
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        assert_eq!(self.0.wait().unwrap().code(), Some(code), "{}", said());
    }
}

impl Sandbox {
    #[track_caller]
    pub fn steering(&self, id: &str) -> Value {
        self.sweep(&["status", id, "-o", "json"]).success().json()["steering"].take()
    }

    /// Returns the id of the process that a command of this sandbox has left to steer.
    #[track_caller]
    pub fn steerer(&self, id: &str) -> Pid {
        let mut holder = Value::Null;
        eventually("a process steers", || {
            holder = self.steering(id)["steerer"].take();
            holder.is_string()
        });
        let number = holder.as_str().unwrap().rsplit_once("(process ").unwrap().1.trim_end_matches(')');
        Pid::from_raw(number.parse().unwrap()).unwrap()
    }

    /// The launch must be unable to finish meanwhile.
    #[track_caller]
    pub fn kill_steerer(&self, id: &str) {
        kill_process(self.steerer(id), Signal::KILL).unwrap();
        eventually("nothing steers", || self.steering(id)["state"] == "unattended");
    }
}

/// Where nothing reaps orphans, the process stays a zombie.
#[track_caller]
pub fn await_end(process: Pid) {
    let stat = || std::fs::read_to_string(format!("/proc/{}/stat", process.as_raw_nonzero()));
    eventually("the steerer has ended", || !stat().is_ok_and(|stat| !stat.contains(") Z ")));
}

/// Deletes a launch at the end of a test, and so ends its steerer.
pub struct DeleteOnDrop<'a>(pub &'a Sandbox, pub &'a str);

impl Drop for DeleteOnDrop<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = std::fs::read_to_string(self.0.path(&format!("../state/steering/{}.log", self.1)));
            eprintln!("{}\n{}", log.unwrap_or_default(), self.0.sweep(&["status", self.1]).stdout);
        }
        self.0.sweep(&["delete", self.1]);
    }
}
