//! How the sweep before a stage stands, and which parents it gives.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::analysis::results::{Results, Row, choose_parents, frozen_keys};
use crate::analysis::steering::Decision;
use crate::engine::instance::Engine;
use crate::engine::results::{Ask, Depth, Gatherer, Rows, Site, launches_of, results_of_sweep};
use crate::engine::sweep::{Sweep, SweepOptions, first_decision};
use crate::model::error::{Diagnostic, Result, Span, count};
use crate::model::run::{EndKind, LaunchStatus, RunId, State};
use crate::model::value::text::shell_words;
use crate::planner::expand::Run;
use crate::planner::load::Parents;
use crate::planner::plan::only;
use crate::planner::spec::{After, Feature, Spec};
use crate::targets::registry;

pub struct ParentSweep {
    pub name: String,
    pub file: PathBuf,
    /// What it is read and applied with.
    pub options: SweepOptions,
    span: Span,
    /// Why its best runs may still change, in words.
    pub unfinished: Option<String>,
    /// Whether someone has cancelled runs of it, or its search.
    pub was_cancelled: bool,
    /// What a user should know before children are launched.
    pub remarks: Vec<Diagnostic>,
}

impl ParentSweep {
    /// `stage` is the sweep that has `after`, and `sweep` the one that it names, as read with `options`.
    pub(super) fn look(
        engine: &Engine,
        stage: &Spec,
        after: &After,
        mut sweep: Sweep,
        runs: Vec<Run>,
        options: SweepOptions,
        ask: Ask,
    ) -> Result<(Self, Parents)> {
        refuse_mismatches(stage, after, sweep.spec())?;
        let conditions = after.only.iter().map(|condition| condition.text().to_owned()).collect_vec();
        if !sweep.spec().steering.draws_on_demand() {
            // A mistake in a condition is shown where it is written.
            after.only.iter().try_fold(runs.clone(), |runs, condition| only(sweep.spec(), runs, condition))?;
        }
        sweep.steering.iter_mut().for_each(|steering| steering.only.clone_from(&conditions));
        let (site, mut launches) = launches_of(engine, &sweep, ask);
        if sweep.spec().lacks_parents() {
            launches.clear();
        }
        let (results, plan) =
            results_of_sweep(&site, &sweep, runs, &launches, &conditions, Rows::Current, Depth::Values)?;
        let parents = choose_parents(stage, after, &results, &plan)?;

        let ending = launches.last().and_then(LaunchStatus::steering_end).map(|end| end.kind);
        let unfinished = match sweep.spec().steering.draws_on_demand() {
            _ if launches.is_empty() => Some("it has not been launched".to_owned()),
            true => unfinished_search(&site, &sweep, &launches, ending)?,
            false => unfinished_runs(&results),
        };
        let has_cancelled_run = results.rows.iter().any(|row| row.state == Some(State::Cancelled));
        let mut remarks = remarks(after, &results, &parents);
        remarks.extend(frozen_keys(stage, &parents, &plan));
        if stage.reads_parents_folder() && !parents.is_stand_in {
            remarks.extend(check_folders(stage, after, sweep.spec(), &parents, &launches)?);
        }
        let (name, file, span) = (results.sweep, after.file.clone(), after.span.clone());
        let was_cancelled = has_cancelled_run || ending == Some(EndKind::Cancelled);
        let options = SweepOptions { only: conditions, ..options };
        Ok((Self { name, file, options, span, unfinished, was_cancelled, remarks }, parents))
    }

    fn path(&self) -> String {
        shell_words([&*self.file.to_string_lossy()])
    }

    pub fn no_parents(&self) -> Diagnostic {
        let name = &self.name;
        match &self.unfinished {
            Some(why) => Diagnostic::error(format!("no parents are known yet, since `{name}` is unfinished: {why}"))
                .hint(format!(
                    "`apply --wait` first applies and awaits it, and `sweep results {}` looks anew",
                    self.path()
                )),
            None => Diagnostic::error(format!("no run of `{name}` can be a parent"))
                .hint("a parent has succeeded, and under `top` it has a number for the first metric")
                .hint(format!("`sweep results {}` shows what became of each", self.path())),
        }
        .at(&self.span)
    }

    /// Fails unless the parents are final, so that no GPU is spent on a child whose parent may yet be beaten.
    pub fn refuse_if_unfinished(&self) -> Result<(), Diagnostic> {
        let Some(why) = &self.unfinished else { return Ok(()) };
        Err(Diagnostic::error(format!("`{}` is unfinished: {why}", self.name))
            .at(&self.span)
            .hint("add `--wait`, which first applies and awaits it")
            .hint("to start from a part of it, name that part in [after], as in only = \"seed == 0\""))
    }
}

fn refuse_mismatches(stage: &Spec, after: &After, parent: &Spec) -> Result<(), Diagnostic> {
    if stage.name == parent.name {
        let error =
            Diagnostic::error(format!("both stages have the name `{}`, so they would be one sweep", stage.name));
        return Err(error.at(&after.span).hint("give this one a `name` of its own"));
    }
    if stage.reads_parents_folder() && parent.output.is_none() {
        let error =
            Diagnostic::error(format!("`parent.dir` is used, but the runs of `{}` keep no folder", parent.name));
        return Err(error.at(&after.span).hint("set `output` in that file"));
    }
    Ok(())
}

/// A run that has failed or was cancelled has ended. It does not hold the next stage back.
fn unfinished_runs(results: &Results) -> Option<String> {
    let total = count(results.rows.len(), "run");
    let under_way = results.rows.iter().filter(|row| row.state.is_some_and(|state| !state.has_ended())).count();
    match (under_way, results.rows.iter().filter(|row| row.state.is_none()).count()) {
        (0, 0) => None,
        (0, new) => Some(format!("it has yet to launch {new} of its {total}")),
        _ => Some(format!("it has {under_way} of its {total} under way")),
    }
}

/// A search that has finished goes on if it has got a higher budget or a wider space since.
fn unfinished_search(
    site: &Site<'_>,
    sweep: &Sweep,
    launches: &[LaunchStatus],
    ending: Option<EndKind>,
) -> Result<Option<String>> {
    if let Some(launch) = launches.iter().find(|launch| !launch.state().has_ended()) {
        return Ok(Some(format!("its search goes on in `{}`", launch.header.id)));
    }
    if matches!(ending, Some(EndKind::Cancelled | EndKind::Halted)) {
        return Ok(None);
    }
    let mut study = sweep.study()?;
    let known = Gatherer::default().gather(site, &study, launches, None)?;
    let tried: HashSet<RunId> = known.iter().map(|known| known.run.id).collect();
    study.learn(known, launches);
    let options = sweep.steering.clone().unwrap_or_default();
    let has_more = match first_decision(&mut study, &options, site.engine.now_millis() / 1000) {
        Decision::Start(starts) => starts.iter().any(|start| !tried.contains(&start.run.id)),
        Decision::Wait | Decision::Finish(_) => false,
    };
    Ok(has_more.then(|| "its search has more runs to try".to_owned()))
}

fn remarks(after: &After, results: &Results, parents: &Parents) -> Vec<Diagnostic> {
    let (name, mut remarks) = (&results.sweep, Vec::new());
    let is_left_out = |row: &&Row| match row.state {
        Some(State::Failed | State::Cancelled | State::Unknown) => true,
        Some(State::Succeeded) => after.top.is_some() && row.score(0).is_none(),
        _ => false,
    };
    let left_out = results.rows.iter().filter(is_left_out).count();
    if left_out > 0 {
        let total = count(results.rows.len(), "run");
        let warning = format!("`{name}` has no result for {left_out} of its {total}, and those are no parents");
        remarks.push(Diagnostic::warning(warning).hint(format!("`sweep results {}` shows why", after.file.display())));
    }
    let chosen: HashSet<&str> = parents.runs.iter().map(|parent| parent.text("id")).collect();
    let stale = results.rows.iter().filter(|row| row.stale && chosen.contains(&*row.id.to_string())).count();
    if stale > 0 {
        let changes = results.changes.as_deref().unwrap_or("the code");
        let notice = Diagnostic::notice(format!("{} ran before a change of {changes}", count(stale, "parent")));
        remarks.push(notice.hint(format!("`sweep apply {} --rerun stale` repeats them", after.file.display())));
    }
    remarks
}

/// Fails if a parent has kept no folder, and returns a warning if its children may not find it.
fn check_folders(
    stage: &Spec,
    after: &After,
    sweep: &Spec,
    parents: &Parents,
    launches: &[LaunchStatus],
) -> Result<Option<Diagnostic>, Diagnostic> {
    let has_kept =
        |id: &str| launches.iter().rfind(|launch| launch.header.id == id).is_none_or(|own| own.header.output);
    if let Some(parent) = parents.runs.iter().find(|parent| !has_kept(parent.text("launch"))) {
        let error =
            Diagnostic::error(format!("{} ran without `output`, so it has kept no folder", parent.text("name")));
        return Err(error
            .at(&after.span)
            .hint(format!("`sweep apply {} --rerun all` runs it again", after.file.display())));
    }
    let sees_this_disk = stage.is_on_this_machine() && !registry::definition(stage.target).uses(Feature::Image);
    let lost = parents.runs.iter().find(|parent| sees_this_disk && !Path::new(parent.text("dir")).is_dir());
    let warning = match lost {
        Some(parent) => format!("the folder of {} is not on this machine: {}", parent.text("name"), parent.text("dir")),
        None if sweep.is_on_this_machine() && !stage.is_on_this_machine() => {
            format!("the parents' folders are on this machine, and their children run on {}", stage.target)
        }
        None => return Ok(None),
    };
    Ok(Some(Diagnostic::warning(warning).at(&after.span).hint("run both stages where they share a disk")))
}
