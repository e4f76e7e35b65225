//! Names what has changed since a stale run.

use itertools::Itertools;

use super::site::Site;
use crate::analysis::history::latest_statuses;
use crate::engine::sweep::{Sweep, recall};
use crate::model::run::{Header, LaunchStatus, RunStatus, State};
use crate::planner::expand::Run;
use crate::planner::plan::changed_settings;
use crate::planner::spec::Feature;

/// Each takes a recipe to be read again.
const MOST_KINDS: usize = 4;
const MOST_NAMED: usize = 5;

/// Returns words such as "`train.py` and `env.SEED`", or `None` if none of `runs` is stale.
pub fn what_changed<'r>(
    site: &Site<'_>,
    sweep: &Sweep,
    runs: impl Iterator<Item = &'r Run>,
    launches: &[LaunchStatus],
) -> Option<String> {
    let (latest, hashes) = (latest_statuses(launches), sweep.environment_hashes());
    let stale = runs.filter_map(|run| Some((run.variant, *latest.get(&run.id)?))).filter(|(variant, old)| {
        (old.state == State::Succeeded || !old.state.has_ended())
            && !hashes.accept(*variant, old.member.environment_hash)
    });
    let mut changes = Vec::new();
    for (variant, old) in stale.unique_by(|(_, old)| old.member.environment_hash).take(MOST_KINDS) {
        let has_it = |launch: &&LaunchStatus| launch.run(old.member.index).is_some_and(|own| std::ptr::eq(own, old));
        let found = changes_since(site, sweep, variant, &launches.iter().find(has_it)?.header, old);
        changes.extend(if found.is_empty() { vec!["the image, code, env, setup or args".to_owned()] } else { found });
    }
    let mut changes = changes.into_iter().unique().collect_vec();
    if changes.len() > MOST_NAMED {
        let rest = changes.split_off(MOST_NAMED - 1);
        changes.push(format!("{} more", rest.len()));
    }
    let last = changes.pop()?;
    Some(if changes.is_empty() { last } else { format!("{} and {last}", changes.join(", ")) })
}

fn changes_since(site: &Site<'_>, sweep: &Sweep, variant: usize, header: &Header, old: &RunStatus) -> Vec<String> {
    if old.member.had_other_code() {
        return vec!["the code, between a launch and the start of its run".to_owned()];
    }
    let recipe = site.recipe_of_batch(header, old.batch).ok().flatten();
    let recalled = recipe.and_then(|recipe| recall(&recipe, header, &site.connection.address, &[]).ok());
    let settings = recalled.map(|(then, runs)| {
        let old_variant = runs.iter().find(|run| run.id == old.member.id).map_or(0, |run| run.variant);
        changed_settings((then.spec(), old_variant), (sweep.spec(), variant), sweep.definition().uses(Feature::Image))
    });
    let code = sweep.sources.changes_since(header.code.as_deref(), &site.engine.environment.state_dir);
    code.into_iter().chain(settings.into_iter().flatten()).collect()
}
