//! What `apply` does differently for a steered sweep, or beside a steered launch.

use itertools::Itertools;

use crate::analysis::history::{Due, History, Standing, choose_due};
use crate::analysis::steering::{Decision, Start};
use crate::engine::instance::Engine;
use crate::engine::note::update_note;
use crate::engine::results::{Gatherer, Site};
use crate::engine::sweep::{Sweep, first_decision, recall};
use crate::model::error::{Diagnostic, Result};
use crate::model::run::{Header, LaunchStatus, Member, State, SteeringOptions};
use crate::planner::expand::Run;
use crate::planner::plan::meets_all;
use crate::targets::target::Target;

/// Returns the runs and their members by index, as a batch has them.
pub fn in_order(starts: Vec<Start>) -> (Vec<Run>, Vec<Member>) {
    starts.into_iter().map(|start| (start.run, start.member)).sorted_by_key(|(run, _)| run.index).unzip()
}

/// Returns the runs that a steered launch begins with, given all that its sweep has had. Also returns the runs that count.
pub(super) fn first_due(
    site: &Site<'_>,
    sweep: &Sweep,
    options: &SteeringOptions,
    history: &History,
) -> Result<(Due, Vec<Run>)> {
    let mut study = sweep.study()?;
    let known = Gatherer::default().gather(site, &study, &history.others, None)?;
    study.learn(known, &history.others);
    let counted = study.runs.iter().filter(|known| meets_all(study.spec, &known.run, &study.only));
    let failures = counted.clone().filter(|known| known.state() == State::Failed).count();
    let counted = counted.map(|known| known.run.clone()).collect_vec();
    let mut skipped = choose_due(counted.clone(), &sweep.environment_hashes(), history, options.rerun).skipped;
    // A grid would launch its failed runs again, so `choose_due` has not counted those that the search leaves alone.
    if failures > 0 {
        skipped.counts.insert(Standing::Failed, failures);
    }
    let (runs, members) = match first_decision(&mut study, options, site.engine.now_millis() / 1000) {
        Decision::Start(starts) => in_order(starts),
        Decision::Finish(reason) if study.spec.steering.draws_on_demand() => {
            let notice = Diagnostic::notice(format!("the search has come to its end: {reason}"));
            site.engine
                .tell(notice.hint("with a higher `budget` or `samples`, or a wider space, it goes on from there"));
            Default::default()
        }
        Decision::Finish(_) | Decision::Wait => Default::default(),
    };
    Ok((Due { runs, members, skipped }, counted))
}

/// Returns the launches of the sweep that may still add runs.
pub(super) fn still_growing(history: &History) -> impl Iterator<Item = &LaunchStatus> {
    history
        .others
        .iter()
        .filter(|launch| launch.steering.as_ref().is_some_and(|note| note.end.is_none() && !note.is_superseded))
}

/// Whether a launch was made from the same settings, code and flags.
pub(super) fn is_same_sweep(site: &Site<'_>, sweep: &Sweep, status: &LaunchStatus) -> Result<bool> {
    let (launch, hashes) = (&status.header, sweep.environment_hashes().current);
    let flags = |options: &Option<SteeringOptions>| options.clone().map(|options| (options.only, options.rerun));
    if flags(&launch.steering) != flags(&sweep.steering)
        || status.runs.iter().any(|run| !hashes.contains(&run.member.environment_hash))
    {
        return Ok(false);
    }
    let Some(recipe) = site.recipe_of_batch(launch, 0)? else { return Ok(false) };
    let (then, _) = recall(&recipe, launch, &site.connection.address, &[])?;
    Ok(then.settings.loaded.recipe(&[]) == sweep.settings.loaded.recipe(&[]))
}

/// Has these launches add no more runs. Two searches of one sweep would each spend by settings of their own.
pub fn stop_adding_runs(engine: &Engine, target: &dyn Target, launches: &[Header]) -> Result<()> {
    for launch in launches {
        update_note(target, launch, |note| note.is_superseded = true)?;
        let notice =
            format!("`{}` has other settings or code, so it finishes the runs that it has and adds no more", launch.id);
        engine.tell(Diagnostic::notice(notice));
    }
    Ok(())
}
