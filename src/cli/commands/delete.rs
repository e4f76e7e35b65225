use itertools::Itertools;

use super::shared::find::Found;
use super::shared::flags::Where;
use super::shared::machine::Machine;
use super::shared::results::{Site, preserve};
use crate::cli::{ui, view};
use crate::engine::ledger::Entry;
use crate::model::error::{Diagnostic, Diagnostics, Error, Result, count};
use crate::model::run::{LaunchStatus, ReasonCode, RunStatus, State, check_launch_id};
use crate::targets::Detail;

#[derive(clap::Args)]
pub struct Args {
    /// Whole launch ids, or `last`
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    destination: Where,
}

pub fn run(args: &Args) -> Result<()> {
    // Nothing is deleted unless every id is sound and known, and the user has agreed to each.
    args.ids.iter().try_for_each(|id| check_launch_id(id)).map_err(Error::usage)?;
    let machine = Machine::new()?;
    let launches: Vec<Found<'_>> =
        args.ids.iter().unique().map(|id| Found::exactly(&machine, id, &args.destination)).try_collect()?;
    if !args.yes && ui::can_ask() {
        launches.iter().try_for_each(ask)?;
    }
    launches.iter().try_for_each(delete)
}

fn ask(found: &Found<'_>) -> Result<()> {
    let what = found.look(Detail::Runs).map_or_else(|_| found.id.clone(), |report| view::status::summary(&report));
    ui::confirm(&format!("Delete {what} on {}, logs included?", found.destination))
}

fn delete(found: &Found<'_>) -> Result<()> {
    // A launch that cannot be read can still be deleted, and if the target is out of reach, that shows below.
    let (report, trouble) =
        found.look(Detail::Runs).map_or_else(|error| (None, Some(error)), |seen| (Some(seen), None));
    if let Some(running) = report.as_ref().map(|report| report.count(State::Running)).filter(|running| *running > 0) {
        ui::say(format!("stopping {} of `{}`, which may take their `grace` time", count(running, "run"), found.id));
    }
    if let Some(Err(error)) = report.as_ref().map(|report| preserve(&Site::of(found, report), report)) {
        warn("its configs and series cannot be kept", &error);
    }
    let report = report.map(|report| with_the_rest_cancelled(found, report));
    let close = |report: &LaunchStatus, is_gone| {
        found.machine.try_ledger(|ledger| ledger.close(&found.destination, report, is_gone));
    };
    report.iter().for_each(|report| close(report, false));
    let mut diagnostics = Diagnostics::default();
    let removed = found.target.delete(&found.id, &mut diagnostics)?;
    report.or_else(|| found.note(None, None).ok()).iter().for_each(|report| close(report, true));
    ui::flush(&mut diagnostics);
    if let Some(error) = trouble.filter(|_| removed.is_some()) {
        warn("its outcomes are kept only as they were last seen", &error);
    }
    match removed {
        Some(what) => ui::say(format!("deleted `{}` from {}: {what}", found.id, found.destination)),
        None => {
            ui::report(&[Diagnostic::notice(format!("nothing of `{}` was left on {}", found.id, found.destination))])
        }
    }
    Ok(())
}

/// The runs that have not ended, and those that a launch which was cut short never made.
fn with_the_rest_cancelled(found: &Found<'_>, report: LaunchStatus) -> LaunchStatus {
    let entries: Vec<Entry> = found.machine.read_ledger(|ledger| ledger.entries());
    let was_cut_short = entries.iter().any(|entry| !entry.submitted && Some(&entry.header) == found.known.as_ref());
    let cancelled = |run: RunStatus| {
        let was_never_made = was_cut_short && run.reason_code() == Some(ReasonCode::NeverMade);
        if was_never_made || !run.state.has_ended() {
            run.inferred(State::Cancelled, ReasonCode::Deleted, "the launch was deleted")
        } else {
            run
        }
    };
    LaunchStatus { runs: report.runs.into_iter().map(cancelled).collect(), ..report }
}

fn warn(loss: &str, error: &Error) {
    let cause = error.diagnostics.first().map_or("", |cause| &cause.message);
    ui::report(&[Diagnostic::warning(format!("{loss}: {cause}"))]);
}
