//! Makes a launch's sweep and runs again from the recipes that its batches stored.

use std::collections::{BTreeMap, HashSet};

use super::read::Sweep;
use super::sources::Sources;
use crate::engine::disk::Disk;
use crate::model::error::{Diagnostics, ErrorKind, Result};
use crate::model::run::{Header, RunStatus};
use crate::planner::expand::{Run, expand, expand_added};
use crate::planner::load::{AddedRun, Loaded};
use crate::planner::spec::{Settings, Spec};
use crate::targets::address::Address;

/// Returns the sweep as `recipe` has it, with `sets` laid over it and over each of its overrides, and all the runs
/// that it makes. The sweep's warnings were given when it was applied, so they are dropped here.
pub fn recall(recipe: &str, header: &Header, address: &Address, sets: &[String]) -> Result<(Sweep, Vec<Run>)> {
    let read = |diagnostics: &mut Diagnostics| {
        let loaded = Loaded::from_recipe(&Disk, recipe, sets, diagnostics)?;
        let settings = Settings::read(loaded, header.user.clone(), header.git.clone(), diagnostics)?;
        expand(&settings.spec, diagnostics).map(|runs| (settings, runs))
    };
    let (settings, runs) = read(&mut Diagnostics::default()).map_err(|error| error.or_kind(ErrorKind::InvalidSweep))?;
    let (project, sources) = (header.project.clone().unwrap_or_default(), Sources::recall(header));
    Ok((Sweep { settings, address: address.clone(), project, sources, one_off: header.one_off }, runs))
}

/// Returns those of `wanted` that the sweep does not make, by index. `made` are the runs that it does make.
/// `recipe_of` returns the recipe of the batch with a given number, if that can still be had.
pub fn recall_added_runs<'r>(
    spec: &Spec,
    made: &[Run],
    wanted: impl IntoIterator<Item = &'r RunStatus>,
    recipe_of: impl Fn(u32) -> Result<Option<String>>,
) -> Result<Vec<Run>> {
    let last_made = made.last().map(|run| run.index);
    let mut by_batch: BTreeMap<u32, HashSet<usize>> = BTreeMap::new();
    for run in wanted.into_iter().filter(|run| Some(run.member.index) > last_made) {
        by_batch.entry(run.batch).or_default().insert(run.member.index);
    }
    let mut runs = Vec::new();
    for (batch, indices) in by_batch {
        let Some(recipe) = recipe_of(batch)? else { continue };
        for added in AddedRun::all_in_recipe(&recipe)?.into_iter().filter(|added| indices.contains(&added.index)) {
            runs.push(expand_added(spec, added)?);
        }
    }
    runs.sort_by_key(|run| run.index);
    Ok(runs)
}
