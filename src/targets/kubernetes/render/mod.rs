//! A launch in; its Jobs, JobSets or workloads out, and its ConfigMaps.

mod context;
mod devices;
mod documents;
mod form;
mod guard;
pub mod jobset;
mod layout;
mod metadata;
pub mod names;
mod patch;
mod renderer;
pub mod runai;
mod shards;
mod template;
mod tree;
mod volumes;

use itertools::Itertools;

pub use documents::write_documents;
pub use form::scratch;
use layout::Group;
pub use metadata::labels;
use renderer::Renderer;

use crate::model::error::{Diagnostics, Result};
use crate::planner::plan::Batch;
use crate::targets::runner::RunnerOptions;

/// Where runs get their folders if the sweep has no `output`.
pub const SCRATCH: &str = "/sweep/runs";

const RUNNER_OPTIONS: RunnerOptions<'static> = RunnerOptions {
    work: Some(context::WORK),
    input: context::INPUT,
    report: Some("/dev/termination-log"),
    is_container: true,
    crowded: false,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Job,
    JobSet,
    /// Run:ai's two kinds of workload.
    Training,
    Interactive,
    ConfigMap,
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
}

/// The launch's ConfigMaps, and then its Jobs.
pub fn manifests(batch: &Batch, marks: &Marks<'_>, diagnostics: &mut Diagnostics) -> Result<Vec<Manifest>> {
    let groups = groups(batch, marks, diagnostics)?;
    let mut renderer = Renderer::new(batch, marks, groups.len(), diagnostics)?;
    if let Some(archive) = &batch.snapshot {
        renderer.add_config_map(names::code_config_map(&batch.header), &[(context::CODE_KEY, archive)]);
    }
    let jobs: Vec<Manifest> =
        groups.iter().enumerate().map(|(number, group)| renderer.job(number, group)).try_collect()?;
    Ok(renderer.config_maps.into_iter().chain(jobs).collect())
}

/// Finds what `manifests` would refuse, at a small part of its cost: the largest container stands for all.
pub fn check(batch: &Batch, diagnostics: &mut Diagnostics) -> Result<()> {
    let (plan, marks) = (&batch.plan, Marks::default());
    volumes::check_folders(&plan.spec, diagnostics);
    devices::check_shares(plan, diagnostics);
    let groups = groups(batch, &marks, diagnostics)?;
    let size = |&index: &usize| plan.runs_in(&plan.containers[index]).map(|placed| placed.size).sum::<usize>();
    let Some(largest) = (0..plan.containers.len()).max_by_key(size) else { return Ok(()) };
    let group = match groups[0] {
        Group::Single(_) => Group::Single(largest),
        Group::Indexed { .. } => Group::Indexed { containers: vec![largest], parallelism: 1 },
    };
    Renderer::new(batch, &marks, 1, diagnostics)?.job(0, &group).map(drop)
}

fn groups(batch: &Batch, marks: &Marks<'_>, diagnostics: &mut Diagnostics) -> Result<Vec<Group>> {
    let form = form::of(batch, marks.has_runai_workloads);
    form.validate_offline(batch, diagnostics);
    diagnostics.check()?;
    Ok(layout::groups(&batch.plan, form.kind(&batch.plan.spec) == Kind::Job, diagnostics)?)
}
