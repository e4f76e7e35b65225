//! What a container becomes on each of the Kubernetes targets.
//!
//! Every form starts as the Job of `job.yaml.j2`, so that one template and one patch serve all targets.

use super::{HOST, Kind, SCRATCH, jobset, runai};
use crate::model::error::{Diagnostics, Result};
use crate::model::value::Table;
use crate::planner::plan::{Container, Launch};
use crate::planner::spec::{Resources, Spec, TargetName};
use crate::targets::runner::Host;

/// One container, on its way to becoming an object.
pub struct Unit<'a> {
    pub launch: &'a Launch,
    pub name: &'a str,
    pub container: &'a Container,
    pub resources: &'a Resources,
}

/// The steps in which a form may differ from a plain Job, in their order.
pub trait Form {
    /// Finds what this form cannot honour.
    fn vet(&self, _: &Launch, _: &mut Diagnostics) {}

    /// The kind of object that carries the launch's description.
    fn kind(&self, _: &Spec) -> Kind {
        Kind::Job
    }

    fn host(&self) -> Host<'static> {
        HOST
    }

    /// The label of a pod that has the uid of that object.
    fn uid_label(&self) -> &'static str {
        "batch.kubernetes.io/controller-uid"
    }

    /// What the runner's own pod asks for.
    fn runner_resources(&self, _: &Spec, resources: &Resources) -> Resources {
        resources.clone()
    }

    /// Changes the template's variables.
    fn adjust(&self, _: &Spec, _: &Resources, _: &mut Table) {}

    /// Adds to the runner's input, after its runs.
    fn instruct(&self, _: &Unit<'_>, _: &mut String) {}

    /// Changes the Job, before the user's patch has the last word.
    fn dress(&self, _: &Unit<'_>, job: Table) -> Table {
        job
    }

    /// Makes the object from the finished Job, whose runner has `input`.
    fn wrap(&self, _: &Unit<'_>, job: Table, _input: &str) -> Result<Table> {
        Ok(job)
    }
}

struct Plain;

impl Form for Plain {}

/// `has_workloads` is whether the cluster is known to serve Run:ai's own kinds.
pub fn of(launch: &Launch, has_workloads: bool) -> &'static dyn Form {
    match launch.plan.spec.target {
        TargetName::Jobset => &jobset::JobSet,
        TargetName::Runai => runai::form(launch, has_workloads),
        _ => &Plain,
    }
}

pub fn scratch(target: TargetName) -> &'static str {
    if target == TargetName::Runai { runai::SCRATCH } else { SCRATCH }
}
