//! One object as it is sent to the cluster.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Job,
    JobSet,
    /// Run:ai's two kinds of workload.
    Training,
    Interactive,
    ConfigMap,
    /// The Job that runs `sweep steer`.
    Steerer,
}

pub struct Manifest {
    pub kind: Kind,
    pub name: String,
    pub json: String,
    /// Whether it is the first Job with its resources and image. The server is asked about those beforehand.
    pub is_sample: bool,
}

/// What the caller adds to every object.
#[derive(Default)]
pub struct Marks<'a> {
    pub namespace: Option<&'a str>,
    pub call: Option<&'a str>,
    /// Whether the cluster is known to serve Run:ai's workloads.
    pub has_runai_workloads: bool,
    /// Whether the user is known to have the rights on ConfigMaps.
    pub may_make_config_maps: bool,
    /// The Secret of an earlier batch, if this one brings no values of its own.
    pub borrowed_secret: Option<&'a str>,
}
