//! A full disk and a read-only home, on real file systems. Mounting them needs root.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::json;

use crate::cluster::Cluster;
use crate::scripted::{ID, scripted};
use crate::support::{Sandbox, column};

/// A file system of 2 MB at a folder of the sandbox.
pub struct Disk(PathBuf);

impl Disk {
    pub fn at(sandbox: &Sandbox, folder: &str) -> Self {
        let disk = Self(sandbox.path(folder));
        fs::create_dir_all(&disk.0).unwrap();
        disk.mount(&["-t", "tmpfs", "-o", "size=2m", "tmpfs"]);
        disk
    }

    fn mount(&self, args: &[&str]) {
        assert!(Command::new("mount").args(args).arg(&self.0).status().unwrap().success(), "mounting needs root");
    }

    pub fn fill(&self) {
        assert!(fs::write(self.0.join("filler"), vec![1; 3 << 20]).is_err());
    }

    fn free(&self) {
        fs::remove_file(self.0.join("filler")).unwrap();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

#[test]
#[ignore = "needs a cluster, and root"]
fn on_a_full_disk_nothing_is_launched_and_a_launch_can_still_be_followed_and_deleted() {
    let cluster = Cluster::with("command = 'true'");
    let disk = Disk::at(&cluster, "../state");
    let id = cluster.apply(&[]);
    disk.fill();
    cluster.sweep(&["apply", "sweep.toml", "--set", "name=other"]).exits(1).says("full");
    assert_eq!(cluster.get("jobs").len(), 1);
    cluster.sweep(&["wait", &id]).success();
    cluster.sweep(&["delete", &id]).success();
    cluster.assert_nothing_is_left();
    disk.free();
    cluster.apply(&["--set", "name=other"]);
}

#[test]
#[ignore = "needs root"]
fn a_disk_that_fills_under_a_local_launch_turns_no_failure_into_a_success() {
    let sandbox =
        scripted("note began$i x; await go; echo lost; exit $((i * 7))", "node_fraction = 0.5\ngrid.n = [0, 1]");
    let disk = Disk::at(&sandbox, "../state");
    sandbox.start().await_states(ID, json!(["running", "running"]));
    disk.fill();
    sandbox.write("go", "").sweep(&["wait", ID]).exits(3);
    disk.free();
    let states = sandbox.of_runs(ID, "state");
    assert!(["succeeded", "unknown"].contains(&states[0].as_str().unwrap()), "{states}");
    assert!(["failed", "unknown"].contains(&states[1].as_str().unwrap()), "{states}");
    sandbox.sweep(&["delete", ID]).success();
}

#[test]
#[ignore = "needs a cluster, and root"]
fn with_a_read_only_home_all_works_but_launching_which_names_the_remedy() {
    let cluster = Cluster::with("command = 'true'");
    let id = cluster.apply(&["--wait"]);
    let visitor = Sandbox::with(&cluster.read("sweep.toml")).env("SWEEP_STATE_DIR", "");
    let home = Disk::at(&visitor, "../home");
    visitor.write("../home/kubeconfig", cluster.read("../home/kubeconfig"));
    home.mount(&["-o", "remount,ro"]);

    visitor.sweep(&["plan"]).success();
    visitor.sweep(&["apply", "sweep.toml", "--dry-run"]).success();
    visitor.sweep(&["apply", "sweep.toml", "--set", "name=other"]).exits(1).says("SWEEP_STATE_DIR");
    assert_eq!(column(&visitor.sweep(&["list", "-o", "json"]).success().json(), "state"), json!(["succeeded"]));
    for command in ["status", "logs", "results", "delete"] {
        visitor.sweep(&[command, &id]).success();
    }
    cluster.assert_nothing_is_left();
}
