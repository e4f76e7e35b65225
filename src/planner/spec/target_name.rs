//! The values of `target`.

use super::read::choice;

choice! {
    #[derive(Default)]
    pub enum TargetName {
        #[default]
        Kubernetes = "kubernetes",
        Local = "local",
        Docker = "docker",
        Jobset = "jobset",
        Runai = "runai",
        Vertex = "vertex",
        Slurm = "slurm",
    }
}
