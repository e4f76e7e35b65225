//! Which runs are copied.

use itertools::Itertools;

use crate::analysis::results::{Results, Row, ranked_runs};
use crate::engine::find::find_run_among;
use crate::engine::instance::Engine;
use crate::model::error::{Diagnostic, Error, ErrorKind, Result, count, did_you_mean};
use crate::planner::plan::Plan;

pub enum RunChoice<'a> {
    All,
    Named(&'a [String]),
    /// The first lines of `results`. Where those are means, each stands for all of its runs.
    Best {
        top: usize,
        metric: Option<&'a str>,
    },
}

/// The best runs come best first, and all others in their own order.
pub fn choose_runs(engine: &Engine, results: &mut Results, plan: &Plan, choice: &RunChoice<'_>) -> Result<Vec<Row>> {
    match *choice {
        RunChoice::All => Ok(results.rows.iter().sorted_by_key(|row| row.index).cloned().collect()),
        RunChoice::Named(typed) => {
            let whole = results.launch.as_ref().unwrap_or(&results.sweep);
            let find = |typed: &String| {
                let present_first = results.rows.iter().sorted_by_key(|row| row.has_former_parent);
                let runs = present_first.map(|row| (row.index, row.id, row));
                find_run_among(runs, &results.sweep, typed, whole, "`sweep results` lists them")
            };
            let rows: Vec<&Row> = typed.iter().map(find).try_collect()?;
            Ok(rows.into_iter().unique_by(|row| row.id).cloned().collect())
        }
        RunChoice::Best { top, metric } => {
            let metric = position_of_metric(results, metric)?;
            results.rank(metric);
            best(engine, results, plan, top, metric)
        }
    }
}

fn position_of_metric(results: &Results, typed: Option<&str>) -> Result<usize> {
    let names = || results.metrics.iter().map(|(name, _)| name.as_str());
    match typed {
        _ if results.metrics.is_empty() => Err(Diagnostic::error("without a metric, no run is the best")
            .hint("name one, as with --set metrics.loss=min")
            .into()),
        None => Ok(0),
        Some(typed) => names().position(|name| name == typed).ok_or_else(|| {
            Error::usage(
                Diagnostic::error(format!("the runs have no metric `{typed}`")).hint(did_you_mean(typed, names())),
            )
        }),
    }
}

fn best(engine: &Engine, results: &Results, plan: &Plan, top: usize, metric: usize) -> Result<Vec<Row>> {
    let name = &results.metrics[metric].0;
    let mut lines = ranked_runs(results, plan, &plan.spec.mean_over, metric);
    lines.truncate(top);
    if lines.is_empty() {
        let error = Diagnostic::error(format!("no run has succeeded with a number for `{name}`"));
        return Err(error.kind(ErrorKind::NotFound).hint("`sweep results` shows what became of each").into());
    }
    if lines.len() < top {
        let found = count(lines.len(), if plan.spec.mean_over.is_empty() { "run" } else { "config" });
        engine.tell(Diagnostic::notice(format!("only {found} succeeded with a number for `{name}`")));
    }
    let unfinished = results.rows.iter().filter(|row| row.state.is_some_and(|state| !state.has_ended())).count();
    if unfinished > 0 {
        engine.tell(Diagnostic::notice(format!("{} under way may yet do better", count(unfinished, "run"))));
    }
    for row in lines.iter().flatten() {
        let stale = row.stale.then_some("it ran with other code or settings than the sweep has now");
        let former = row.has_former_parent.then_some("[after] no longer chooses its parent");
        for doubt in stale.into_iter().chain(former).chain(row.reason.as_deref()) {
            engine.tell(Diagnostic::warning(format!("{} is among the best, but {doubt}", row.name)));
        }
    }
    Ok(lines.into_iter().flatten().cloned().collect())
}
