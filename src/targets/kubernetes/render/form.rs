//! What a container becomes on each of the Kubernetes targets.
//!
//! Every form starts as the Job of `job.yaml.j2`, so that one template and one patch serve all targets.

use super::{Kind, RUNNER_OPTIONS, SCRATCH, jobset, runai};
use crate::model::error::{Diagnostics, Result};
use crate::model::value::Table;
use crate::planner::plan::{Batch, Container};
use crate::planner::spec::{Resources, Spec, TargetName};
use crate::targets::runner::RunnerOptions;

/// One container, on its way to becoming an object.
pub struct Unit<'a> {
    pub batch: &'a Batch,
    pub name: &'a str,
    pub container: &'a Container,
    pub resources: &'a Resources,
}

/// The steps in which a form may differ from a plain Job, in their order.
pub trait Form {
    /// Finds what this form cannot honour.
    fn validate_offline(&self, _: &Batch, _: &mut Diagnostics) {}

    /// The kind of object that carries the launch's description.
    fn kind(&self, _: &Spec) -> Kind {
        Kind::Job
    }

    fn runner_options(&self) -> RunnerOptions<'static> {
        RUNNER_OPTIONS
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
    fn customize_job(&self, _: &Unit<'_>, job: Table) -> Table {
        job
    }

    /// Makes the object from the finished Job, whose runner has `input`.
    fn wrap(&self, _: &Unit<'_>, job: Table, _input: &str) -> Result<Table> {
        Ok(job)
    }
}

struct Plain;

impl Form for Plain {}

/// `has_runai_workloads` is whether the cluster is known to serve Run:ai's own kinds.
pub fn of(batch: &Batch, has_runai_workloads: bool) -> &'static dyn Form {
    match batch.plan.spec.target {
        TargetName::Jobset => &jobset::JobSet,
        TargetName::Runai => runai::form(batch, has_runai_workloads),
        _ => &Plain,
    }
}

pub fn scratch(target: TargetName) -> &'static str {
    if target == TargetName::Runai { runai::SCRATCH } else { SCRATCH }
}
