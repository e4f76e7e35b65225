//! What a container becomes on each of the Kubernetes targets.
//!
//! Every form starts as the Job of `job.yaml.j2`, so that one template and one patch serve all targets.

use super::folders::RUNNER_OPTIONS;
use super::manifest::Kind;
use crate::model::error::{Diagnostics, Result};
use crate::model::value::Table;
use crate::planner::plan::{Batch, Container};
use crate::planner::spec::{Resources, Spec};
use crate::targets::runner::RunnerOptions;

/// One container, on its way to becoming an object.
pub struct Unit<'a> {
    pub batch: &'a Batch,
    pub name: &'a str,
    pub container: &'a Container,
    pub resources: &'a Resources,
    /// The Secret with the values from this machine.
    pub secret: &'a str,
}

/// The steps in which a form may differ from a plain Job, in their order.
pub trait Form {
    /// Finds what this form cannot honour.
    fn validate_offline(&self, _: &Batch, _: &mut Diagnostics) {}

    /// Returns the kind of object that carries the launch's description.
    fn kind(&self, _: &Spec) -> Kind {
        Kind::Job
    }

    fn runner_options(&self) -> RunnerOptions<'static> {
        RUNNER_OPTIONS
    }

    /// Returns the label under which a pod has the uid of that object.
    fn uid_label(&self) -> &'static str {
        "batch.kubernetes.io/controller-uid"
    }

    /// Returns what the runner's own pod asks for.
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
