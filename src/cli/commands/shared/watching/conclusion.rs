//! The last words of a wait, and its exit code.

use std::collections::HashSet;

use super::Until;
use crate::cli::commands::shared::find::Found;
use crate::cli::commands::shared::log_printer::LogPrinter;
use crate::cli::commands::shared::results::{Depth, Site, metrics_of, of_launch};
use crate::cli::commands::shared::tail::Tail;
use crate::cli::ui;
use crate::cli::view::results::Ranking;
use crate::cli::view::status::{summary, tally};
use crate::model::error::{Diagnostic, Error, ErrorKind, Result, count};
use crate::model::run::{LaunchStatus, RunStatus, State};

const LAST_LINES: usize = 15;
/// In bytes. `sweep logs` has the rest.
const LONGEST_LINE: usize = 4000;
const TOP_ROWS: usize = 10;

pub fn timed_out(found: &Found<'_>, report: Option<&LaunchStatus>) -> Error {
    let state = report.map(|report| format!(": {}", tally(report))).unwrap_or_default();
    Error::new(
        ErrorKind::TimedOut,
        Diagnostic::error(format!("the timeout has passed, and `{}` goes on{state}", found.id)),
    )
}

pub fn cannot_start(report: &LaunchStatus, run: &RunStatus) -> Error {
    let error = Diagnostic::error(format!("{} cannot start: {}", report.name_of(run), run.reason_text()));
    let held =
        format!("the launch is still there, and may be holding GPUs: `sweep delete {}` removes it", report.header.id);
    error.maybe_hint(run.remedy.clone()).hint(held).into()
}

/// The top of the ranked table, on stderr, since stdout is the launch id alone.
fn show_results(found: &Found<'_>, report: &LaunchStatus) -> Result<()> {
    let (site, id) = (Site::of(found, report), &found.id);
    if metrics_of(&site, &report.header)?.is_empty() {
        if report.header.runs > 1 {
            ui::say(format!("`sweep results {id} --set metrics.loss=min` ranks the runs by what they printed"));
        }
        return Ok(());
    }
    let (results, plan) = of_launch(&site, report, &[], &[], Depth::Values)?;
    let ranking = Ranking::of_runs(&results, 0);
    ui::report(&ranking.remarks(&plan));
    ui::say(format!("`sweep results {id}` shows the whole table, and `sweep report {id}` draws it"));
    let entries = found.machine.read_ledger(|ledger| ledger.entries_of(&report.header.sweep));
    if entries.iter().filter(|entry| entry.destination.is(&found.destination)).count() > 1 {
        ui::say("given the sweep file instead of an id, they take in its earlier launches too");
    }
    ui::say("");
    ranking.top(TOP_ROWS).table(ui::width()).lines().for_each(ui::say);
    Ok(())
}

fn show_last_lines(found: &Found<'_>, report: &LaunchStatus, run: &RunStatus, container_id: &str) -> Result<()> {
    let (printer, name) = (LogPrinter::beside_progress(found, &report.header.sweep), report.name_of(run));
    let mut tail = Tail::new(LAST_LINES);
    let mut keep = |run, text: &[u8]| match text.get(..LONGEST_LINE).filter(|start| start.len() < text.len()) {
        Some(start) => tail.add(run, &[start, "…".as_bytes()].concat()),
        None => tail.add(run, text),
    };
    let was_there =
        printer.read(container_id, &HashSet::from([run.member.index]), None, 0, &mut drop, &mut keep)?.is_some();
    ui::say(match (was_there, tail.is_empty()) {
        (false, _) => format!("the log of {name} is gone"),
        (true, true) => format!("the log of {name} is empty"),
        (true, false) => format!("the last lines of {name}:"),
    });
    tail.replay(&mut |run, text| printer.write(run, text))
}

/// Says how the launch ended, and fails unless every run succeeded.
pub fn conclude(found: &Found<'_>, report: &LaunchStatus, until: Until) -> Result<()> {
    ui::say(summary(report));
    ui::report(&report.notes);
    if until != Until::Started {
        // The verdict stands even if the results cannot be had.
        _ = show_results(found, report);
    }
    let unsuccessful =
        [State::Failed, State::Cancelled, State::Unknown].into_iter().map(|state| report.count(state)).sum::<usize>();
    if unsuccessful == 0 && (until == Until::Started || report.state() == State::Succeeded) {
        return Ok(());
    }
    let first =
        report.runs.iter().filter(|run| run.state == State::Failed).min_by_key(|run| (run.ended.is_none(), run.ended));
    if let Some((run, container_id)) = first.and_then(|run| Some((run, run.log_container()?))) {
        // The verdict stands even if the log cannot be had.
        if show_last_lines(found, report, run, container_id).is_err() {
            ui::say(format!("the log of {} cannot be read", report.name_of(run)));
        }
    }
    let error = Diagnostic::error(format!("{unsuccessful} of {} did not succeed", count(report.header.runs, "run")));
    let retry = first.map(|run| {
        run.remedy.clone().unwrap_or_else(|| {
            format!("`sweep retry {}` runs the failed ones again; after a fix, `sweep apply` does", found.id)
        })
    });
    Err(Error::new(
        ErrorKind::RunsFailed,
        error.hint(format!("`sweep status {}` shows each", found.id)).maybe_hint(retry),
    ))
}
