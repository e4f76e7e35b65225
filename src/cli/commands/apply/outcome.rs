//! `apply --wait`. Exit code 0 must mean that the sweep's runs succeeded, whichever launch has them.

use super::Args;
use super::due::{STALE_BY, Skipped};
use crate::cli::commands::shared::find::Found;
use crate::cli::commands::shared::log_printer::LogPrinter;
use crate::cli::commands::shared::machine::Machine;
use crate::cli::commands::shared::sweep::Sweep;
use crate::cli::commands::shared::watching::{Until, Watch, conclude};
use crate::model::error::{Diagnostic, Error, ErrorKind, Result, count};
use crate::planner::plan::select::Standing;

pub fn wait(machine: &Machine, args: &Args, sweep: &Sweep, launched: Option<&str>, skipped: &Skipped) -> Result<()> {
    let deadline = args.waiting.deadline();
    // All runs of this launch count, and of the others only those that it has left to them.
    let others = skipped.under_way.iter().map(|(id, runs)| (id.as_str(), Some(runs)));
    for (id, judged) in launched.map(|id| (id, None)).into_iter().chain(others) {
        let entries = machine.read_ledger(|ledger| ledger.entries_of(&sweep.spec.name));
        let found = Found::at(machine, sweep.target(machine, &args.sweep).into(), id, &entries)?;
        let logs = args.waiting.follow.then(|| LogPrinter::beside_progress(&found, &sweep.spec.name));
        let watch = Watch { deadline, logs, owns_launch: Some(id) == launched, ..Watch::default() };
        let mut report = watch.run(&found)?;
        if let Some(judged) = judged {
            report.runs.retain(|run| judged.contains(&run.member.index));
            report.header.runs = judged.len();
        }
        conclude(&found, &report, Until::Finished)?;
    }
    if skipped.unknown > 0 {
        let error = Diagnostic::error(format!("the outcome of {} is unknown", count(skipped.unknown, "skipped run")));
        return Err(Error::new(ErrorKind::RunsFailed, error.hint("add `--rerun unknown`")));
    }
    // Whoever asks for stale runs to be repeated takes 0 to mean that this very code has succeeded.
    if skipped.outdated > 0 && Standing::Stale.is_due(&args.rerun) {
        let runs = count(skipped.outdated, "run");
        let error = Diagnostic::error(format!("{runs} under way succeeded, but with {STALE_BY}"));
        return Err(Error::new(ErrorKind::RunsFailed, error.hint("the same command now launches them")));
    }
    Ok(())
}
