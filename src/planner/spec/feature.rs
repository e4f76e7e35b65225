//! The kinds of setting that not every target can honour.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    Image,
    /// `cpu`, `memory`, `shm`, `disk` and `accelerator`.
    Limits,
    /// More than one node or slice for a run.
    Nodes,
    Claims,
    HostPaths,
    ClusterSecrets,
    MachineSecrets,
    /// A whole table, such as `[labels]` or a target's own.
    Table(&'static str),
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Image => "`image`",
            Self::Limits => "the limits in [resources]",
            Self::Nodes => "several `nodes` or `slices`",
            Self::Claims => "`pvc` mounts",
            Self::HostPaths => "`host_path` mounts",
            Self::ClusterSecrets => "a cluster's [secrets]",
            Self::MachineSecrets => "[secrets] from this machine",
            Self::Table(name) => return write!(f, "[{name}]"),
        })
    }
}
