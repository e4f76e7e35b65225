//! Renders a batch as Jobs, JobSets or Run:ai workloads, and their ConfigMaps.

mod context;
mod devices;
mod documents;
mod folders;
mod form;
mod forms;
mod guard;
pub mod jobset;
mod layout;
mod manifest;
mod metadata;
pub mod names;
mod patch;
pub mod pieces;
pub mod reader;
mod renderer;
mod restarts;
pub mod runai;
pub mod runner_files;
mod shards;
pub mod steerer;
mod template;
mod tokens;
mod tree;
mod volumes;

use itertools::Itertools;

pub use documents::write_documents;
pub use folders::CODE_KEY;
#[cfg(any(test, fuzzing, feature = "bench"))]
pub use folders::SCRATCH;
pub use forms::scratch;
use layout::JobGroup;
pub use manifest::{Kind, Manifest, Marks};
pub use metadata::labels;
use renderer::Renderer;

use crate::model::error::{Diagnostics, Result};
use crate::planner::plan::Batch;

/// Returns the batch's ConfigMaps, then its Jobs, and last the one that steers. `validate_offline` has given the notices.
pub fn manifests(batch: &Batch, marks: &Marks<'_>) -> Result<Vec<Manifest>> {
    some_manifests(batch, marks, |_| true)
}

/// Does the same as `manifests`, with only the first Job of each shape. The server is asked about those beforehand.
pub fn samples(batch: &Batch, marks: &Marks<'_>) -> Result<Vec<Manifest>> {
    let (plan, mut sampled) = (&batch.plan, Vec::new());
    some_manifests(batch, marks, |group| {
        let container = &plan.containers[group.first()];
        let sample = (plan.resources_of(container), plan.shape_of(container));
        let is_new = !sampled.contains(&sample);
        if is_new {
            sampled.push(sample);
        }
        is_new
    })
}

fn some_manifests(
    batch: &Batch,
    marks: &Marks<'_>,
    mut is_wanted: impl FnMut(&JobGroup) -> bool,
) -> Result<Vec<Manifest>> {
    let diagnostics = &mut Diagnostics::default();
    let (groups, shards): (Vec<_>, Vec<_>) =
        shards::divide(batch, groups(batch, marks, diagnostics)?)?.into_iter().unzip();
    let mut renderer = Renderer::new(batch, marks, &groups, diagnostics)?;
    let archive = batch.snapshot.as_deref().unwrap_or_default();
    for (piece, bytes) in pieces::of(&batch.header).into_iter().zip(archive.chunks(pieces::PIECE_BYTES)) {
        renderer.add_config_map(piece.config_map, &[(CODE_KEY, bytes)]);
    }
    renderer.add_runner();
    let wanted = groups.iter().zip(shards).enumerate().filter(|(_, (group, _))| is_wanted(group));
    let jobs: Vec<Manifest> =
        wanted.map(|(number, (group, shards))| renderer.job(number, group, &shards)).try_collect()?;
    Ok(renderer.config_maps.into_iter().chain(jobs).chain(steerer::job(batch, marks)).collect())
}

/// Finds what `manifests` would refuse, at a small part of its cost: the largest container stands for all.
pub fn validate_offline(batch: &Batch, diagnostics: &mut Diagnostics) -> Result<()> {
    let (plan, marks) = (&batch.plan, Marks::default());
    volumes::check_folders(&plan.spec, diagnostics);
    devices::check_shares(plan, diagnostics);
    let groups = groups(batch, &marks, diagnostics)?;
    let size = |&index: &usize| plan.runs_in(&plan.containers[index]).map(|placed| placed.size).sum::<usize>();
    let Some(largest) = (0..plan.containers.len()).max_by_key(size) else { return Ok(()) };
    let group = match groups[0] {
        JobGroup::Single(_) => JobGroup::Single(largest),
        JobGroup::Indexed { .. } => JobGroup::Indexed { containers: vec![largest], parallelism: 1 },
    };
    let (group, shards) = shards::divide(batch, vec![group])?.remove(0);
    Renderer::new(batch, &marks, &groups[..1], diagnostics)?.job(0, &group, &shards).map(drop)
}

fn groups(batch: &Batch, marks: &Marks<'_>, diagnostics: &mut Diagnostics) -> Result<Vec<JobGroup>> {
    let form = forms::of(batch, marks.has_runai_workloads);
    form.validate_offline(batch, diagnostics);
    diagnostics.check()?;
    Ok(layout::groups(&batch.plan, form.kind(&batch.plan.spec) == Kind::Job, diagnostics)?)
}
