//! Makes a launch's sweep and runs again from the recipes that its batches stored.

use std::collections::{BTreeMap, HashMap};

use super::read::Sweep;
use super::sources::Sources;
use crate::engine::disk::Disk;
use crate::model::error::{Diagnostics, ErrorKind, Result};
use crate::model::run::{Header, Member, RunStatus};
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
    Ok((
        Sweep {
            settings,
            address: address.clone(),
            project,
            sources,
            about: header.about.clone(),
            one_off: header.one_off,
            steering: header.steering.clone(),
        },
        runs,
    ))
}

/// Returns the `wanted` runs of a launch by index, as far as their configs can be had. `made` are the runs that its
/// sweep lists. `recipe_of` returns the recipe of the batch with a given number, if that can still be had.
pub fn recall_runs<'r>(
    spec: &Spec,
    made: &[Run],
    wanted: impl IntoIterator<Item = &'r RunStatus>,
    recipe_of: impl Fn(u32) -> Result<Option<String>>,
) -> Result<Vec<Run>> {
    let listed = |member: &Member| made.get(member.index).filter(|run| run.id == member.id).cloned();
    let (mut runs, mut by_batch) = (Vec::new(), BTreeMap::<u32, Vec<&Member>>::new());
    for RunStatus { member, batch, .. } in wanted {
        // A share that was measured is only in the recipe.
        match listed(member).filter(|run| !spec.variants[run.variant].has_auto_fraction) {
            Some(run) => runs.push(run),
            None => by_batch.entry(*batch).or_default().push(member),
        }
    }
    for (batch, members) in by_batch {
        let stored = recipe_of(batch)?.map(|recipe| AddedRun::all_in_recipe(&recipe)).transpose()?.unwrap_or_default();
        let mut stored: HashMap<usize, AddedRun> = stored.into_iter().map(|added| (added.index, added)).collect();
        for member in members {
            let added = stored.remove(&member.index).map(|added| expand_added(spec, added)).transpose()?;
            runs.extend(added.filter(|run| run.id == member.id).or_else(|| listed(member)));
        }
    }
    runs.sort_by_key(|run| run.index);
    Ok(runs)
}
