//! The typed, checked settings of a sweep.

use std::sync::Arc;

use indexmap::IndexMap;

use super::after::After;
use super::args::ArgsTable;
use super::build::Build;
use super::code::{Code, CodeSource};
use super::container::ContainerSettings;
use super::facts::Facts;
use super::feature::Feature;
use super::file::Sampler;
use super::identity::Identity;
use super::kubernetes::Kubernetes;
use super::mounts::Mount;
use super::read::At;
use super::scalars::Seconds;
use super::secrets::Secret;
use super::steering::Steering;
use super::target_name::TargetName;
use super::variant::Variant;
use super::{docker, jobset, metrics, runai, slurm, vertex};
use crate::model::error::{Source, Span};
use crate::model::value::{KeyGlobs, KeyPath, Table, Value};
use crate::planner::document::Node;
use crate::planner::load::{BaseChange, Parents};

#[derive(Clone, Debug)]
pub struct Spec {
    pub name: String,
    pub facts: Facts,
    pub target: TargetName,

    pub base: Node,
    pub base_changes: Vec<BaseChange>,
    /// This is false after a mistake in one of the keys that decide what the configs are.
    pub configs_are_whole: bool,
    pub after: Option<After>,
    pub parents: Option<Parents>,
    /// One for each override, or one if there are none. A stage has all of those for each parent in turn.
    pub variants: Vec<Variant>,
    pub sampler: Sampler,
    pub sample_seed: u32,
    pub steering: Steering,
    pub strict: bool,
    pub schema: Option<Node>,
    pub ignore: KeyGlobs,
    pub args: ArgsTable,
    pub args_as_written: Value,
    pub timeout: Option<Seconds>,
    pub retries: u32,
    pub grace: Seconds,
    pub output: Option<At<String>>,
    pub max_parallel: Option<At<usize>>,
    pub refill: Option<bool>,
    pub interactive: bool,
    pub labels: IndexMap<String, String>,
    pub annotations: IndexMap<String, String>,
    pub mounts: Vec<Mount>,
    pub code: Code,
    pub build: Option<Build>,
    pub secrets: Vec<Secret>,
    pub container: ContainerSettings,
    pub identity: Identity,
    pub metrics: IndexMap<String, metrics::Metric>,
    pub fills_wandb_config: bool,
    pub mean_over: Vec<KeyPath>,
    pub program_defaults: Table,
    pub kubernetes: Kubernetes,
    pub jobset: jobset::Jobset,
    pub runai: runai::Runai,
    pub vertex: vertex::Vertex,
    pub slurm: slurm::Slurm,
    pub docker: docker::Docker,
    /// The tables that the file has, whatever is in them.
    pub(super) tables: Vec<Feature>,
    pub template: Option<Arc<Source>>,
    pub vars: Table,
}

impl Spec {
    pub fn lacks_an_image(&self) -> bool {
        self.variants.iter().any(|variant| variant.shape.image.is_none())
    }

    /// Returns the span from which a run of `variant` got the value at `path`.
    pub fn origin<'a>(&'a self, variant: &'a Variant, path: &KeyPath) -> &'a Span {
        let changes = variant.changes().filter(|(changed, ..)| path.starts_with(changed));
        let change = changes.max_by_key(|(changed, ..)| changed.segments().len());
        let (in_base, depth) = self.base.toward(path);
        let is_inherited = variant.inherits && depth < path.segments().len() && in_base.entries().is_some();
        let start = self.after.as_ref().filter(|_| is_inherited).map_or(&in_base.span, |after| &after.span);
        change.map_or(start, |(.., value)| value)
    }
}

impl Spec {
    pub fn is_for_kai(&self) -> bool {
        self.kubernetes.scheduler.as_ref().is_some_and(|name| name.0 == runai::KAI_SCHEDULER)
    }

    pub fn is_on_this_machine(&self) -> bool {
        matches!(self.target, TargetName::Local | TargetName::Docker)
    }

    /// Whether a cluster's nodes start the runs in the project's own folder, which they share with this machine.
    pub fn shares_the_project(&self) -> bool {
        let is_on_login_node = self.target == TargetName::Slurm && self.slurm.host.is_none();
        is_on_login_node && self.slurm.container.is_none() && self.code.source == CodeSource::Image
    }

    /// Whether this variant's runs are drawn as slots come free, so that the sweep file does not list them.
    pub fn is_searched(&self, variant: &Variant) -> bool {
        self.steering.draws_on_demand() && !variant.random.is_empty()
    }

    /// Whether steering starts each run when a slot is free. A budget needs that, and so do seeds that are judged together.
    pub fn starts_runs_in_turn(&self) -> bool {
        self.steering.draws_on_demand() || (self.steering.early_stop.is_some() && !self.mean_over.is_empty())
    }

    pub fn has_one_shape(&self) -> bool {
        self.variants.iter().all(|variant| variant.shape == self.variants[0].shape)
    }

    /// Returns `max_parallel`, or its default.
    pub fn containers_at_once(&self) -> Option<usize> {
        self.max_parallel.as_ref().map(|limit| limit.value).or(self.is_on_this_machine().then_some(1))
    }

    /// Returns 1, unless a container asks for only a part of its GPU.
    pub fn part_of_each_gpu(&self) -> f64 {
        let fraction = self.runai.gpu_fraction.as_ref().filter(|_| self.target == TargetName::Runai);
        fraction.map_or(1.0, |fraction| fraction.0)
    }
}
