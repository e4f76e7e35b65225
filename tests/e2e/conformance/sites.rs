//! Each target's own test harness, as a `Site`.

use std::path::PathBuf;

use super::{Site, disk_of};
use crate::cluster::{Cluster, busybox_image};
use crate::controllers::Controller;
use crate::docker::Machine;
use crate::slurm::Slurm;
use crate::support::{Sandbox, files_beneath};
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

    fn output(&self) -> Option<(String, PathBuf)> {
        let disk = disk_of(&self.0);
        Some((format!("output = {disk:?}"), disk))
    }

    fn is_busy(&self) -> bool {
        // A container's log is locked for as long as anything can write to it.
        let logs = files_beneath(&self.0.path("../state/local")).into_iter().filter(|path| path.ends_with("log"));
        logs.flat_map(std::fs::File::open).any(|log| log.try_lock_shared().is_err())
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

    fn is_busy(&self) -> bool {
        !self.engine.run(&["ps", "--quiet"]).success().stdout.is_empty()
    }
}

pub struct OnCluster {
    _controller: Option<Controller>,
    cluster: Cluster,
    /// Beside those that any launch may have.
    kinds: &'static str,
}

impl OnCluster {
    fn new(config: &str, kinds: &'static str, controller: impl FnOnce(&Cluster) -> Option<Controller>) -> Self {
        let cluster = Cluster::with("");
        let (image, namespace) = (busybox_image(), &cluster.namespace);
        cluster.write(CONFIG, format!("image = '{image}'\nkubernetes.namespace = '{namespace}'\n{config}"));
        Self { _controller: controller(&cluster), cluster, kinds }
    }

    pub fn kubernetes() -> Self {
        Self::new("target = 'kubernetes'", "jobs", |_| None)
    }

    pub fn jobset() -> Self {
        Self::new("target = 'jobset'", "jobsets,jobs", Controller::jobset)
    }

    pub fn runai(form: &str) -> Self {
        let config = format!("target = 'runai'\nrunai = {{ form = '{form}', project = 'lab' }}");
        Self::new(&config, "trainingworkloads,jobs", |cluster| Some(Controller::runai(cluster)))
    }
}

impl Site for OnCluster {
    fn sandbox(&self) -> &Sandbox {
        &self.cluster
    }

    fn belongings(&self) -> Vec<String> {
        let objects = self.cluster.get(&format!("{},pods,configmaps,secrets", self.kinds));
        objects.iter().map(|object| object["metadata"]["name"].to_string()).collect()
    }

    fn refills_slots(&self) -> bool {
        self.kinds == "jobs"
    }

    fn is_busy(&self) -> bool {
        self.cluster.has_live_pods()
    }
}

impl Site for Slurm {
    fn sandbox(&self) -> &Sandbox {
        self
    }

    fn belongings(&self) -> Vec<String> {
        [self.jobs("Name"), self.launch_folders()].concat()
    }

    fn output(&self) -> Option<(String, PathBuf)> {
        let disk = self.file("home/runs");
        Some((format!("output = {disk:?}"), disk))
    }

    fn is_busy(&self) -> bool {
        !self.jobs("State").is_empty()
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

    fn output(&self) -> Option<(String, PathBuf)> {
        Some(("output = '/gcs/bucket/t'".to_owned(), self.0.gcs("bucket/t")))
    }

    fn cancels_single_runs(&self) -> bool {
        false
    }

    fn refills_slots(&self) -> bool {
        false
    }

    fn is_busy(&self) -> bool {
        let ends = ["JOB_STATE_SUCCEEDED", "JOB_STATE_FAILED", "JOB_STATE_CANCELLED"];
        self.0.jobs().iter().any(|job| ends.iter().all(|end| job["state"] != *end))
    }
}
