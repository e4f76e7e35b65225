//! Code from git, from a cache and from a build, in real containers.

mod build;
mod cache;
mod git;
mod pieces;
mod snapshot;

use serde_json::Value;

use crate::cluster::Cluster;

/// Pods then reach the tests' servers.
const ON_THE_HOST: &str = "container.host_network = true\nargs = 'none'\n";

/// `--set` values for busybox with git and curl, and for an image like python:3.13-slim.
fn git_image() -> String {
    format!("image={}", crate::cluster::git_image())
}

fn slim_image() -> String {
    format!("image={}", crate::cluster::slim_image())
}

impl Cluster {
    /// What the only run of a launch has printed.
    #[track_caller]
    fn printed(&self, id: &str) -> String {
        self.sweep(&["logs", id, "0"]).success().stdout
    }

    /// Applies a sweep whose only run must fail before it starts, and gives that run's status.
    #[track_caller]
    fn fails(&self, id: &str, args: &[&str]) -> Value {
        self.sweep(&[&["apply", "sweep.toml", "--wait", "--launch-id", id], args].concat()).exits(3);
        assert!(!self.pod_logs().contains(" running "), "{}", self.pod_logs());
        self.status(id)["runs"][0].clone()
    }
}
