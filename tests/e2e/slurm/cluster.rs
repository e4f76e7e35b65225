//! A Slurm cluster for one test, and a sandbox that reaches it as a laptop does.

use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::ops::Deref;
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::PathBuf;
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use crate::support::{Output, REPOSITORY, Sandbox, eventually};

const TESTER: Option<u32> = Some(61000);
/// `await NAME` waits for a file in the cluster's home, and `mark NAME` adds the run's index to one.
const PRELUDE: &str = r#"i=$SWEEP_RUN_INDEX
await() { until [ -e "$HOME/$1" ]; do sleep 0.3; done; }
mark() { echo "$i" >>"$HOME/$1"; }
"#;

/// A cluster starts in two seconds, so each test has its own, and may do with it what it likes.
pub struct Slurm {
    sandbox: Sandbox,
    folder: TempDir,
}

impl Deref for Slurm {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Slurm {
    pub fn new() -> Self {
        Self::up(&["--no-accounting"])
    }

    pub fn with_accounting() -> Self {
        Self::up(&[])
    }

    fn up(options: &[&str]) -> Self {
        let mut builder = tempfile::Builder::new();
        let folder = builder.prefix("slurm").permissions(Permissions::from_mode(0o755)).tempdir_in("/tmp").unwrap();
        let sandbox = Sandbox::new();
        let ssh = format!("ssh -F {}", sandbox.path("../home/ssh_config").display());
        let slurm = Self { sandbox: sandbox.env("SWEEP_SSH", ssh), folder };
        // Another test may take the port before this cluster does.
        let mut outputs = (0..3).map(|_| {
            let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            _ = slurm.tool("down").output();
            slurm.tool("up").args(options).env("SLURM_PORT", port.to_string()).output().unwrap()
        });
        let has_started = outputs.any(|output| {
            eprint!("{}", String::from_utf8_lossy(&output.stderr));
            output.status.success()
        });
        assert!(has_started, "the cluster did not start");
        slurm.configure_ssh("");
        slurm.write("../home/.config/sweep/config.toml", "target = 'slurm'\nslurm.host = 'login'");
        slurm
    }

    fn tool(&self, verb: &str) -> Command {
        let mut command = Command::new(format!("{REPOSITORY}/tests/slurm"));
        command.arg(verb).arg(self.file(""));
        command
    }

    /// A path in the cluster's folder, as `tests/slurm` describes it.
    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join("cluster").join(name)
    }

    /// The user's ssh config is these lines, and then those that lead to the cluster.
    pub fn configure_ssh(&self, lines: &str) {
        self.write("../home/ssh_config", format!("{lines}\nInclude {}\n", self.file("ssh_config").display()));
    }

    /// Writes the sweep `t`, whose runs are `script`.
    pub fn runs(&self, script: &str, rest: &str) -> &Self {
        let command = json!(["sh", "-c", format!("{PRELUDE}{script}"), "sh"]);
        self.write("sweep.toml", format!("name = 't'\ncommand = {command}\n{rest}\n"));
        self
    }

    fn on_login_node(&self, user: &str, script: &str) -> Output {
        let mut command = self.program(self.file(&format!("bin/as-{user}")).to_str().unwrap());
        self.finish(command.current_dir(self.file("home")).args(["sh", "-ec", script]).spawn().unwrap())
    }

    /// Runs shell lines on the login node as its user, and returns what they print.
    #[track_caller]
    pub fn user(&self, script: &str) -> String {
        self.on_login_node("tester", script).success().stdout.trim_end().to_owned()
    }

    #[track_caller]
    pub fn admin(&self, script: &str) -> String {
        self.on_login_node("admin", script).success().stdout.trim_end().to_owned()
    }

    /// Gives the login node `sweep`, and the sweep file in the user's home, with no host to reach.
    pub fn install_on_login_node(&self) {
        let (from, to) = (env!("CARGO_BIN_EXE_sweep"), self.file("site/sweep"));
        fs::hard_link(from, &to).or_else(|_| fs::copy(from, &to).map(drop)).unwrap();
        self.put("sweep.toml", &format!("target = 'slurm'\n{}", self.read("sweep.toml")));
    }

    /// Runs `sweep` on the login node itself.
    pub fn sweep_there(&self, arguments: &str) -> Output {
        self.on_login_node("tester", &format!("unset SWEEP_STATE_DIR SWEEP_SSH; exec sweep {arguments}"))
    }

    /// Writes a file in the user's home on the cluster.
    pub fn put(&self, name: &str, text: &str) {
        let path = self.file("home").join(name);
        fs::write(&path, text).and_then(|()| chown(&path, TESTER, TESTER)).unwrap();
    }

    /// The lines of a file in that home, sorted. A missing file has none.
    pub fn marks(&self, name: &str) -> Vec<String> {
        let text = fs::read_to_string(self.file("home").join(name)).unwrap_or_default();
        let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
        lines.sort();
        lines
    }

    #[track_caller]
    pub fn await_marks(&self, name: &str, expected: &[&str]) {
        eventually(&format!("{name} has {} lines", expected.len()), || self.marks(name).len() >= expected.len());
        assert_eq!(self.marks(name), expected);
    }

    /// Puts a script on `PATH`, before Slurm's own program of that name in /usr/bin.
    pub fn site_program(&self, name: &str, script: &str) {
        // A file that this process had open for writing could not be run while any of its forks has it too.
        self.write("../home/program", format!("#!/bin/sh\n{script}\n"));
        let mut install = self.program("install");
        assert!(install.arg("../home/program").arg(self.file("site").join(name)).status().unwrap().success());
    }

    /// One field of each job that has not ended, sorted.
    pub fn jobs(&self, field: &str) -> Vec<String> {
        let lines = self.admin(&format!("/usr/bin/squeue -h -a -r -O '{field}:' | sort"));
        lines.lines().map(|line| line.trim().to_owned()).collect()
    }

    #[track_caller]
    pub fn await_jobs(&self, field: &str, expected: &[&str]) {
        eventually(&format!("the jobs' {field} are {expected:?}"), || self.jobs(field) == expected);
    }

    /// Adds a line to slurm.conf.
    pub fn reconfigure(&self, line: &str) {
        self.admin(&format!("echo '{line}' >>/etc/slurm/slurm.conf; scontrol reconfigure"));
        self.await_controller();
    }

    pub fn await_controller(&self) {
        let is_ready = || self.on_login_node("admin", "sinfo -h -p main -o %t").stdout;
        eventually(
            "the nodes have reported",
            || matches!(is_ready().as_str(), states if !states.is_empty() && !states.contains("unk")),
        );
    }

    pub fn signal_controller(&self, signal: &str) {
        self.admin(&format!("kill -{signal} $(cat /run/slurmctld.pid)"));
    }

    /// How often anyone has logged in.
    pub fn logins(&self) -> usize {
        fs::read_to_string(self.file("log/sshd")).unwrap().matches("Accepted ").count()
    }

    /// The launches' folders.
    pub fn launch_folders(&self) -> Vec<String> {
        let entries = fs::read_dir(self.file("home/.sweep")).into_iter().flatten().map(|entry| entry.unwrap().path());
        entries.filter(|path| path.is_dir()).map(|path| path.display().to_string()).collect()
    }
}

/// The jobs and the ssh connections end with the cluster.
impl Drop for Slurm {
    fn drop(&mut self) {
        if std::thread::panicking() && self.file("bin/as-admin").exists() {
            let show = "timeout 5 /usr/bin/squeue -a -r -t all -o '%i %j %T %r %N' | head -n 20
                find .sweep -type f -name '*log*' | head -n 5 | xargs -r tail -v -n 30";
            eprintln!("--- the cluster\n{}", self.on_login_node("admin", show).stdout);
        }
        _ = self.tool("down").output();
    }
}
