use std::collections::HashSet;
use std::sync::atomic::AtomicBool;

use indexmap::IndexMap;

use super::shared::find::{self, Found};
use super::shared::flags::Where;
use super::shared::log_printer::LogPrinter;
use super::shared::machine::Machine;
use super::shared::watching::Watch;
use crate::cli::ui;
use crate::model::error::{Diagnostic, Error, Result, count};
use crate::model::run::{LaunchStatus, RunStatus, State};
use crate::targets::Detail;

#[derive(clap::Args)]
pub struct Args {
    /// A launch id, the start of one, or `last`
    id: String,
    /// A run's name, its index, or the start of its id [default: all, each line marked with its run]
    run: Option<String>,
    /// Go on until the runs end
    #[arg(short, long)]
    follow: bool,
    /// Only each run's last N lines
    #[arg(long, value_name = "N")]
    tail: Option<usize>,
    /// Only the runs that have failed
    #[arg(long, conflicts_with_all = ["run", "follow"])]
    failed: bool,
    /// Of runs on several nodes, this worker's log [default: the first to have failed, else 0]
    #[arg(long, value_name = "N")]
    worker: Option<usize>,
    #[command(flatten)]
    destination: Where,
}

pub fn run(args: &Args) -> Result<()> {
    let machine = Machine::new()?;
    let found = Found::new(&machine, &args.id, &args.destination)?;
    let report = found.look(if args.failed { Detail::Runs } else { Detail::Containers })?;
    let runs = match &args.run {
        Some(typed) => vec![find::run(&report, typed)?],
        None => report.runs.iter().filter(|run| !args.failed || run.state == State::Failed).collect(),
    };
    if runs.is_empty() {
        ui::report(&[Diagnostic::notice(if args.failed {
            "no run has failed"
        } else {
            "nothing is left of its runs"
        })]);
        return Ok(());
    }
    let sweep = &report.header.sweep;
    let printer = LogPrinter {
        names_runs: args.run.is_none(),
        tail: args.tail,
        to_stderr: false,
        ..LogPrinter::beside_progress(&found, sweep)
    };
    if let Some(worker) = args.worker {
        return print_worker(&printer, &report, &runs, worker, args.follow);
    }
    if args.follow && runs.iter().any(|run| !run.state.has_ended()) {
        let only = Some(runs.iter().map(|run| run.member.index).collect());
        return Watch { logs: Some(printer), only, ..Watch::default() }.run(&found).map(drop);
    }

    let (begun, waiting): (Vec<_>, Vec<_>) =
        runs.into_iter().partition(|run| run.log_container().is_some() || run.attempts > run.member.earlier_attempts);
    let mut container_ids: IndexMap<Option<&str>, HashSet<usize>> = IndexMap::new();
    begun
        .iter()
        .for_each(|run| _ = container_ids.entry(run.container_id.as_deref()).or_default().insert(run.member.index));
    let mut gone = 0;
    for (container_id, runs) in &container_ids {
        if !container_id.map_or(Ok(false), |container_id| printer.print(container_id, runs, None, &mut drop))? {
            gone += runs.len();
        }
    }
    if !waiting.is_empty() {
        ui::report(&[Diagnostic::notice(format!(
            "there is no log of {} that did not start",
            count(waiting.len(), "run")
        ))]);
    }
    if gone > 0 {
        let error = Diagnostic::error(format!("the log of {} is gone", count(gone, "run")));
        return Err(error.hint("logs go with their container: on `delete`, after a `ttl`, or with its node").into());
    }
    Ok(())
}

/// A run on one node is its own worker 0.
fn print_worker(
    printer: &LogPrinter<'_>,
    report: &LaunchStatus,
    runs: &[&RunStatus],
    worker: usize,
    follow: bool,
) -> Result<()> {
    let mut container_ids: IndexMap<&str, HashSet<usize>> = IndexMap::new();
    let missing = |name: &str| {
        Diagnostic::error(format!("there is no log of worker {worker} of {name}")).hint(
            "it has not started, or its pod is gone: when one worker fails, Kubernetes removes those that still run",
        )
    };
    for run in runs {
        let workers = if run.workers.is_empty() { std::slice::from_ref(&run.container_id) } else { &run.workers };
        let container_id = workers.get(worker).ok_or_else(|| {
            let message = format!("{} has {}, counted from 0", report.name_of(run), count(workers.len(), "worker"));
            Error::usage(Diagnostic::error(message))
        })?;
        container_ids
            .entry(container_id.as_deref().ok_or_else(|| missing(&report.name_of(run)))?)
            .or_default()
            .insert(run.member.index);
    }
    let never = AtomicBool::new(false);
    let print = |(container_id, runs): (&&str, &HashSet<usize>)| -> Result<()> {
        let was_there = printer.print(container_id, runs, follow.then_some(&never), &mut drop)?;
        if was_there { Ok(()) } else { Err(missing(container_id).into()) }
    };
    if !follow {
        return container_ids.iter().try_for_each(print);
    }
    std::thread::scope(|scope| {
        let threads: Vec<_> =
            container_ids.iter().map(|container_id| scope.spawn(move || print(container_id))).collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
