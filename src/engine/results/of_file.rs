//! The results of a sweep file: each of its runs, as its latest launch at the file's destination left it.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::changes::what_changed;
use super::cost::cost;
use super::gather::Gatherer;
use super::of_launch::tabulate;
use super::readings::Depth;
use super::site::{Site, warn_of_old_news};
use super::table::{advise, fill_rows, plan_rows};
use crate::analysis::history::latest_statuses;
use crate::analysis::results::Results;
use crate::engine::history::{Relatives, fetch_history};
use crate::engine::instance::Engine;
use crate::engine::ledger::Entry;
use crate::engine::sweep::{Sweep, SweepOptions};
use crate::model::error::{Diagnostic, Result, count};
use crate::model::run::{LaunchStatus, RunId, RunStatus};
use crate::planner::expand::Run;
use crate::planner::plan::Plan;

/// With `all`, the runs that the file no longer makes are there too.
pub fn results_of_file(
    engine: &Engine,
    file: &Path,
    options: &SweepOptions,
    all: bool,
    depth: Depth,
) -> Result<(Results, Plan)> {
    // All runs are read at first, to tell which launched ones the file no longer has.
    let (sweep, runs) = Sweep::read(engine, file, &SweepOptions { only: Vec::new(), ..options.clone() })?;
    let (site, launches) = launches_of(engine, &sweep);
    let runs = with_drawn_runs(&site, &sweep, runs, &launches)?;
    let latest = latest_statuses(&launches);
    let made: HashSet<RunId> = runs.iter().map(|run| run.id).collect();
    tell_what_is_left_out(
        engine,
        &sweep,
        if all { 0 } else { latest.keys().filter(|id| !made.contains(id)).count() },
        &latest,
    );

    let plan = plan_rows(&site, &sweep, runs, &options.only)?;
    let destination = Some(site.destination.to_string()).filter(|destination| !destination.is_empty());
    let mut results = Results::new(&plan, destination.unwrap_or_else(|| sweep.spec().target.to_string()));
    for launch in &launches {
        let is_latest = |run: &&RunStatus| std::ptr::eq(latest[&run.member.id], *run);
        fill_rows(&site, &mut results, &launch.header, launch.runs.iter().filter(is_latest), depth);
    }
    let hashes = sweep.environment_hashes();
    for (row, placed) in results.rows.iter_mut().zip(&plan.runs) {
        row.stale =
            latest.get(&row.id).is_some_and(|run| !hashes.accept(placed.run.variant, run.member.environment_hash));
        // Keys such as `run.dir` would get their values from a launch that never was.
        row.config = row.settled_config.clone();
    }
    results.cost = cost(&plan.spec, plan.runs.iter().map(|placed| &placed.run), latest.values().copied(), &launches);
    results.changes = what_changed(&site, &sweep, plan.runs.iter().map(|placed| &placed.run), &launches);
    if let Some(launch) = launches.last() {
        advise(&site, &mut results, launch);
    }
    for launch in launches.iter().rev().filter(|_| all) {
        let counts = |run: &&RunStatus| !made.contains(&run.member.id) && std::ptr::eq(latest[&run.member.id], *run);
        let own: HashSet<RunId> = launch.runs.iter().filter(counts).map(|run| run.member.id).collect();
        if !own.is_empty() {
            let options = SweepOptions { only: options.only.clone(), ..SweepOptions::default() };
            let (mut earlier, _) = tabulate(&site, launch, &options, Some(&plan.spec), depth)?;
            earlier.rows.retain(|row| own.contains(&row.id));
            for row in &mut earlier.rows {
                row.stale = !(0..hashes.current.len())
                    .any(|variant| hashes.accept(variant, latest[&row.id].member.environment_hash));
            }
            results.add_earlier(earlier);
        }
    }
    results.rank(0);
    Ok((results, plan))
}

/// A search's runs are those of its launches that lie in its space. They take the place of its first draws.
fn with_drawn_runs(site: &Site<'_>, sweep: &Sweep, runs: Vec<Run>, launches: &[LaunchStatus]) -> Result<Vec<Run>> {
    if !sweep.spec().steering.draws_on_demand() {
        return Ok(runs);
    }
    let mut study = sweep.study()?;
    let launched = Gatherer::default().runs(site, &study, launches)?;
    let mut drawn = study.drawn_among(launched.iter());
    if drawn.is_empty() {
        return Ok(runs);
    }
    drawn.sort_by_key(|run| run.index);
    // Each keeps its name, unless an edit or a second machine has given that to another run.
    let mut runs = study.listed;
    for run in drawn {
        let index = run.index.max(runs.last().map_or(0, |last| last.index + 1));
        runs.push(Run { index, ..run });
    }
    Ok(runs)
}

/// If the target cannot be asked, the ledger stands in for it.
fn launches_of<'e>(engine: &'e Engine, sweep: &Sweep) -> (Site<'e>, Vec<LaunchStatus>) {
    let connection = engine.connect(&sweep.address);
    let (target, name) = (&*connection.target, &sweep.spec().name);
    let destination = target.destination();
    let owner = || sweep.owner();
    let fetch = |destination| fetch_history(engine, target, &destination, Relatives::Sweep(name, &owner), None);
    let (present, launches) = match destination.clone().and_then(fetch) {
        Ok(history) => (history.present, history.others),
        Err(error) => {
            warn_of_old_news(engine, error);
            (Vec::new(), sweep.last_seen(engine))
        }
    };
    (Site { engine, connection, destination: destination.unwrap_or_default(), present }, launches)
}

fn tell_what_is_left_out(engine: &Engine, sweep: &Sweep, others: usize, latest: &HashMap<RunId, &RunStatus>) {
    if others > 0 {
        let notice = format!("the file no longer has {} that this sweep has launched", count(others, "run"));
        let hint = "`--all` shows them too";
        engine.tell(Diagnostic::notice(notice).hint(hint));
    }
    let entries: Vec<Entry> = engine.read_ledger(|ledger| ledger.entries_of(&sweep.spec().name));
    // On this machine a project is known by its folder, and elsewhere by its first commit.
    let owners = || {
        [Some(sweep.project.to_string_lossy().into_owned()), sweep.repository().and_then(|found| found.first_commit())]
    };
    let is_ours = |entry: &&Entry| entry.header.owner.is_none() || owners().contains(&entry.header.owner);
    if let Some(Entry { destination, header, .. }) = entries.iter().filter(|_| latest.is_empty()).rfind(is_ours) {
        let notice = format!("this sweep was launched on {destination}, and runs count only where they ran");
        let hint = format!("add `--target {}`, or ask for the launch `{}`", destination.target, header.id);
        engine.tell(Diagnostic::notice(notice).hint(hint));
    }
}
