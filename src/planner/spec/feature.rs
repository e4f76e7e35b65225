//! The kinds of setting that not every target can honour.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    Image,
    /// `cpu`, `memory`, `shm` and `accelerator`.
    Limits,
    /// More than one node or slice for a run.
    Nodes,
    Kubernetes,
    Claims,
    HostPaths,
    Labels,
    Annotations,
    Build,
    Container,
    Identity,
    ClusterSecrets,
    MachineSecrets,
    Jobset,
    Runai,
    Vertex,
    Docker,
}

impl Feature {
    pub fn name(self) -> &'static str {
        match self {
            Self::Image => "`image`",
            Self::Limits => "the limits in [resources]",
            Self::Nodes => "several `nodes` or `slices`",
            Self::Kubernetes => "[kubernetes]",
            Self::Claims => "`pvc` mounts",
            Self::HostPaths => "`host_path` mounts",
            Self::Labels => "[labels]",
            Self::Annotations => "[annotations]",
            Self::Build => "[build]",
            Self::Container => "[container]",
            Self::Identity => "[identity]",
            Self::ClusterSecrets => "a cluster's [secrets]",
            Self::MachineSecrets => "[secrets] from this machine",
            Self::Jobset => "[jobset]",
            Self::Runai => "[runai]",
            Self::Vertex => "[vertex]",
            Self::Docker => "[docker]",
        }
    }
}
