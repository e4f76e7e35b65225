//! Each target's own test harness, as a `Site`.

use super::Site;
use crate::cluster::{Cluster, busybox_image};
use crate::docker::Machine;
use crate::support::Sandbox;
use crate::vertex::fake::Fake;

const CONFIG: &str = "../home/.config/sweep/config.toml";

fn launch_folders(sandbox: &Sandbox, target: &str) -> Vec<String> {
    let entries = std::fs::read_dir(sandbox.path(&format!("../state/{target}"))).into_iter().flatten();
    let folders = entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir());
    folders.map(|path| path.display().to_string()).collect()
}

pub struct Local(Sandbox);

impl Local {
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.write(CONFIG, "target = 'local'");
        Self(sandbox)
    }
}

impl Site for Local {
    fn sandbox(&self) -> &Sandbox {
        &self.0
    }

    fn belongings(&self) -> Vec<String> {
        launch_folders(&self.0, "local")
    }
}

/// Processes, unlike containers, have nothing else to end them when a test fails.
impl Drop for Local {
    fn drop(&mut self) {
        self.0.sweep(&["delete", "last"]);
    }
}

impl Site for Machine {
    fn sandbox(&self) -> &Sandbox {
        self
    }

    fn belongings(&self) -> Vec<String> {
        [self.engine.containers(), launch_folders(self, "docker")].concat()
    }
}

pub fn cluster(config: &str) -> Cluster {
    let cluster = Cluster::with("");
    cluster.write(CONFIG, format!("image = '{}'\n{config}", busybox_image()));
    cluster
}

impl Site for Cluster {
    fn sandbox(&self) -> &Sandbox {
        self
    }

    fn belongings(&self) -> Vec<String> {
        self.get("jobs,pods,configmaps,secrets").iter().map(|object| object["metadata"]["name"].to_string()).collect()
    }
}

pub struct Vertex(Fake, Sandbox);

impl Vertex {
    pub fn new() -> Self {
        let fake = Fake::start();
        let sandbox = fake.serve(Sandbox::new());
        sandbox.write(CONFIG, "target = 'vertex'\nimage = 'example/image'");
        Self(fake, sandbox)
    }
}

impl Site for Vertex {
    fn sandbox(&self) -> &Sandbox {
        &self.1
    }

    fn belongings(&self) -> Vec<String> {
        self.0.jobs().iter().map(|job| job["name"].to_string()).collect()
    }

    fn cancels_single_runs(&self) -> bool {
        false
    }
}
