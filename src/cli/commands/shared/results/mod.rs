//! From a launch id or a sweep file to its results.

mod logs;
mod site;

use std::collections::{HashMap, HashSet};
use std::path::Path;

use itertools::Itertools;

pub use site::Site;

use crate::analysis::results::{Metrics, Results, Row};
use crate::cli::commands::shared::flags::{SweepFlags, Where};
use crate::cli::commands::shared::machine::Machine;
use crate::cli::commands::shared::sweep::{Sweep, keep_only};
use crate::cli::ui;
use crate::engine::ledger::Entry;
use crate::model::error::{Diagnostic, Diagnostics, Error, Result, count};
use crate::model::run::{Header, LaunchStatus, RunId, RunStatus};
use crate::planner::expand::Run;
use crate::planner::plan::{Plan, select};

/// Whose results are wanted.
#[derive(Debug, clap::Args)]
pub struct Subject {
    /// A launch id, the start of one, or `last`; or a sweep file, for all its launches
    #[arg(value_name = "ID|FILE")]
    pub name: String,
    /// Change any key of the file, as in metrics.acc=max; of a launch, only its metrics
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub sets: Vec<String>,
    /// Lay [profiles.NAME] over the file
    #[arg(long = "profile", value_name = "NAME")]
    pub profiles: Vec<String>,
    /// Keep only the runs for which this holds, as in 'seed == 0'
    #[arg(long, value_name = "EXPR")]
    pub only: Vec<String>,
    #[command(flatten)]
    pub destination: Where,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Logs are read only for the values that the runner does not carry.
    Values,
    Series,
}

/// The plan has the same runs as the results, in run order, and they are ranked by the first metric.
pub fn gather(machine: &Machine, subject: &Subject, depth: Depth) -> Result<(Results, Plan)> {
    let Subject { name, sets, profiles, only, destination } = subject;
    if name.contains(['.', '/']) || Path::new(name).is_file() {
        let (sets, profiles, destination) = (sets.clone(), profiles.clone(), destination.clone());
        let flags = SweepFlags { file: None, sets, profiles, only: Vec::new(), destination };
        return of_file(machine, Path::new(name), &flags, only, depth);
    }
    if !profiles.is_empty() || sets.iter().any(|set| set.split(['.', '=']).next() != Some("metrics")) {
        let error = Diagnostic::error("a launch has been made, so only its metrics can be changed");
        return Err(Error::usage(error.hint("use --set metrics.NAME=min, or name the sweep file instead")));
    }
    Site::with_launch(machine, name, destination, |site, report| of_launch(site, report, sets, only, depth))
}

pub fn of_launch(
    site: &Site<'_>,
    report: &LaunchStatus,
    sets: &[String],
    only: &[String],
    depth: Depth,
) -> Result<(Results, Plan)> {
    let header = &report.header;
    let is_gone = |what: &str| {
        Diagnostic::error(format!("neither this machine nor what is left of `{}` has its {what}", header.id))
            .hint("name the sweep file instead")
    };
    let recipe = site.recipe(header)?.ok_or_else(|| is_gone("configs"))?;
    // The sweep's warnings were given when it was applied.
    let (mut sweep, mut runs) = Sweep::recall(&recipe, header, sets, &mut Diagnostics::default())?;
    let members: HashSet<RunId> = report.runs.iter().map(|run| run.member.id).collect();
    runs.retain(|run| members.contains(&run.id));
    if runs.is_empty() {
        return Err(is_gone("runs").into());
    }
    if runs.len() < header.runs {
        let missing = count(header.runs - runs.len(), "run");
        ui::report(&[Diagnostic::warning(format!("the results lack {missing} of which nothing is left to see"))]);
    }
    sweep.spec.facts.launch_id = header.id.clone();
    let plan = plan(site, &sweep, runs, only)?;
    let mut results = Results::new(&plan, site.destination.to_string());
    results.launch = Some(header.id.clone());
    fill(site, &mut results, header, report.runs.iter(), depth);
    results.rank(0);
    Ok((results, plan))
}

/// Each of the file's runs, as its newest attempt at the file's destination left it.
fn of_file(
    machine: &Machine,
    file: &Path,
    flags: &SweepFlags,
    only: &[String],
    depth: Depth,
) -> Result<(Results, Plan)> {
    let mut diagnostics = Diagnostics::default();
    let (sweep, runs) = Sweep::read(machine, file, flags, &mut diagnostics)?;
    ui::flush(&mut diagnostics);
    let target = sweep.target(machine, flags);
    let (site, reports) = Site::with_history(machine, &*target, &sweep.spec.name);
    let latest = select::latest(&reports);
    say_what_is_left_out(&site, &sweep, &runs, &latest);

    let plan = plan(&site, &sweep, runs, only)?;
    let destination = Some(site.destination.to_string()).filter(|destination| !destination.is_empty());
    let mut results = Results::new(&plan, destination.unwrap_or_else(|| sweep.spec.target.to_string()));
    for report in &reports {
        let counts = |run: &&RunStatus| std::ptr::eq(latest[&run.member.id], *run);
        fill(&site, &mut results, &report.header, report.runs.iter().filter(counts), depth);
    }
    for (row, placed) in results.rows.iter_mut().zip(&plan.runs) {
        row.stale = latest
            .get(&row.id)
            .is_some_and(|run| run.member.environment_hash != sweep.environment_hashes[placed.run.variant]);
        // Here they would be made from a launch that never was.
        row.config = plan.without_late_keys(placed.run.variant, &row.config);
    }
    results.rank(0);
    Ok((results, plan))
}

fn say_what_is_left_out(site: &Site<'_>, sweep: &Sweep, runs: &[Run], latest: &HashMap<RunId, &RunStatus>) {
    let others = latest.len() - runs.iter().filter(|run| latest.contains_key(&run.id)).count();
    if others > 0 {
        let notice = format!("the file no longer has {} that this sweep has launched", count(others, "run"));
        let hint = "pass the `--set` and `--profile` that they had, or a launch id from `sweep list --all`";
        ui::report(&[Diagnostic::notice(notice).hint(hint)]);
    }
    let entries: Vec<Entry> = site.machine.read_ledger(|ledger| ledger.entries_of(&sweep.spec.name));
    if let Some(Entry { destination, header, .. }) = entries.last().filter(|_| latest.is_empty()) {
        let notice = format!("this sweep was launched on {destination}, and runs count only where they ran");
        let hint = format!("add `--target {}`, or ask for the launch `{}`", destination.target, header.id);
        ui::report(&[Diagnostic::notice(notice).hint(hint)]);
    }
}

fn plan(site: &Site<'_>, sweep: &Sweep, runs: Vec<Run>, only: &[String]) -> Result<Plan> {
    let runs = keep_only(&sweep.spec, runs, only)?;
    let run_dirs = site.target.run_dirs(&sweep.spec, &sweep.project);
    Plan::new(sweep.spec.clone(), runs, run_dirs, &mut Diagnostics::default())
}

/// Gives the rows of `runs` what one launch knows of them.
fn fill<'r>(
    site: &Site<'_>,
    results: &mut Results,
    header: &Header,
    runs: impl Iterator<Item = &'r RunStatus>,
    depth: Depth,
) {
    let Results { metrics, rows, .. } = results;
    let mut rows: HashMap<RunId, &mut Row> = rows.iter_mut().map(|row| (row.id, row)).collect();
    let runs = runs.filter(|run| rows.contains_key(&run.member.id)).collect_vec();
    let readings = logs::readings(site, header, &runs, metrics, depth);
    for run in runs {
        let (Some(row), readings) = (rows.get_mut(&run.member.id), &readings[&run.member.index]) else { continue };
        row.fill(header, run, metrics, readings);
        if depth == Depth::Series {
            row.series = metrics.iter().map(|(name, metric)| readings.series(name, metric)).collect();
        }
    }
}

/// Those that the launch was made with. Where there are none, this costs no more than a look at its recipe.
pub fn metrics_of(site: &Site<'_>, header: &Header) -> Result<Box<Metrics>> {
    let Some(recipe) = site.recipe(header)?.filter(|recipe| recipe.contains("\"metrics\":")) else {
        return Ok(Box::default());
    };
    let (sweep, _) = Sweep::recall(&recipe, header, &[], &mut Diagnostics::default())?;
    Ok(sweep.spec.metrics.into_iter().collect())
}

/// Copies into the ledger what would go with the launch: its configs, and what only its logs hold.
pub fn preserve(site: &Site<'_>, report: &LaunchStatus) -> Result<()> {
    let metrics = metrics_of(site, &report.header)?;
    if !metrics.is_empty() {
        logs::readings(site, &report.header, &report.runs.iter().collect_vec(), &metrics, Depth::Series);
    }
    Ok(())
}
