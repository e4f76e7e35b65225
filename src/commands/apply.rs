use std::collections::HashSet;

use itertools::Itertools;

use super::shared::choose_file;
use super::shared::delivery::{Delivery, left_undone};
use super::shared::find::{Found, LAST};
use super::shared::flags::{CodeFlags, Format, Output, SweepFlags, Waiting};
use super::shared::history::History;
use super::shared::log_printer::LogPrinter;
use super::shared::machine::Machine;
use super::shared::submit::{print_next_steps, submit};
use super::shared::sweep::{Round, Sweep};
use super::shared::watching::{Until, Watch, conclude};
use crate::error::{Diagnostic, Diagnostics, Error, Kind, Result, count};
use crate::expand::Run;
use crate::plan::Launch;
use crate::plan::select::{Rerun, Standing, owed_a_fresh_start, standings};
use crate::run::{Member, OneOff, check_launch_id};
use crate::target::{Target, Which, now_millis};
use crate::ui::{self, Out};
use crate::view::plan::{headline, tally};

#[derive(clap::Args)]
pub struct Args {
    /// Print the manifests instead: `client` needs no cluster, and `server` has the cluster check them
    #[arg(long, value_enum, value_name = "MODE", num_args = 0..=1, require_equals = true, default_missing_value = "client")]
    pub(super) dry_run: Option<DryRun>,
    /// Name the launch, or complete one that was cut short
    #[arg(long, value_name = "ID")]
    pub(super) launch_id: Option<String>,
    /// Also launch runs that would be skipped; their old folders are moved aside
    #[arg(long, value_enum, value_name = "WHICH", value_delimiter = ',')]
    pub(super) rerun: Vec<Rerun>,
    /// Do not ask first
    #[arg(short, long)]
    pub(super) yes: bool,
    #[command(flatten)]
    pub(super) output: Output,
    #[command(flatten)]
    pub(super) sweep: SweepFlags,
    #[command(flatten)]
    pub(super) code: CodeFlags,
    #[command(flatten)]
    pub(super) waiting: Waiting,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum DryRun {
    Client,
    Server,
}

pub fn run(args: &Args) -> Result<()> {
    let machine = Machine::new()?;
    let file = choose_file::for_apply(&machine, &args.sweep)?;
    let mut diagnostics = Diagnostics::default();
    let (sweep, runs) = Sweep::read(&machine, &file, &args.sweep, &mut diagnostics)?;
    ui::flush(&mut diagnostics);
    apply(&machine, args, sweep, runs).map(drop)
}

/// All that follows the reading of a sweep. Returns the launch's id, unless nothing was due or this is a dry run.
pub(super) fn apply(machine: &Machine, args: &Args, sweep: Sweep, runs: Vec<Run>) -> Result<Option<String>> {
    if let Some(id) = &args.launch_id {
        check_launch_id(id).map_err(Error::usage)?;
        if id == LAST {
            return Err(Error::usage(
                Diagnostic::error("`last` always means your latest launch").hint("choose another id"),
            ));
        }
    }
    let mut diagnostics = Diagnostics::default();
    let sweep = if args.code.no_build { sweep.without_build() } else { sweep };
    let target = sweep.target(machine, &args.sweep);
    if args.dry_run == Some(DryRun::Client) {
        let id = args.launch_id.clone().unwrap_or_else(petname);
        let members =
            runs.iter().map(|run| Member { afresh: args.rerun.contains(&Rerun::All), ..sweep.member(run) }).collect();
        let mut launch = sweep.launch(&*target, &Round::unsent(&id), runs, members, &mut diagnostics)?;
        ui::flush(&mut diagnostics);
        ui::report(&left_undone(&sweep, &launch));
        launch.header.git = launch.header.git.take().or_else(|| Some(sweep.repository()?.head));
        preview(args, &*target, &launch)?;
        ui::say(format!(
            "{}; a client dry run cannot ask what is done already, so this is the whole plan",
            headline(&launch.plan)
        ));
        return Ok(None);
    }

    let gather = if sweep.one_off.is_some() { History::of_one_off } else { History::gather };
    let history = gather(machine, &*target, &sweep.spec.name, args.launch_id.as_deref())?;
    history.refuse_if_cut_short()?;
    let under_way = history.under_way(&runs);
    let Chosen { runs, members, unknown } = choose_runs(args, &sweep, runs, &history);
    let mut launched = None;
    if runs.is_empty() {
        ui::say(format!("nothing to launch on {}", history.destination));
    } else {
        let id = free_id(args, machine, &*target, &history)?;
        let created = history.resumed.as_ref().map_or_else(now_millis, |resumed| resumed.report.header.created);
        let mut launch =
            sweep.launch(&*target, &Round { id: &id, created, after: None }, runs, members, &mut diagnostics)?;
        ui::flush(&mut diagnostics);
        send(args, machine, &sweep, &*target, &mut launch, &history)?;
        launched = args.dry_run.is_none().then_some(id);
    }
    if !args.waiting.is_wanted() || args.dry_run.is_some() {
        return Ok(launched);
    }

    // Exit code 0 must mean that the sweep's runs succeeded, whichever launch has them.
    let deadline = args.waiting.deadline();
    for (id, judged) in launched.iter().map(|id| (id, None)).chain(under_way.iter().map(|(id, runs)| (id, Some(runs))))
    {
        let entries = machine.read_ledger(|ledger| ledger.entries_of(&sweep.spec.name));
        let found = Found::at(machine, sweep.target(machine, &args.sweep), id, &entries)?;
        let logs = args.waiting.follow.then(|| LogPrinter::beside_progress(&found, &sweep.spec.name));
        let watch = Watch { deadline, logs, owns_launch: Some(id) == launched.as_ref(), ..Watch::default() };
        let mut report = watch.run(&found)?;
        if let Some(judged) = judged {
            report.runs.retain(|run| judged.contains(&run.member.index));
            report.header.runs = judged.len();
        }
        conclude(&found, &report, Until::Finished)?;
    }
    if unknown > 0 {
        let error = Diagnostic::error(format!("the outcome of {} is unknown", count(unknown, "skipped run")));
        return Err(Error::new(Kind::RunsFailed, error.hint("add `--rerun unknown`")));
    }
    Ok(launched)
}

/// Submits the launch, or under `--dry-run=server` only has it checked.
fn send(
    args: &Args,
    machine: &Machine,
    sweep: &Sweep,
    target: &dyn Target,
    launch: &mut Launch,
    history: &History,
) -> Result<()> {
    let (id, is_whole) = (&launch.header.id.clone(), history.is_whole(target, launch)?);
    let delivery = if is_whole {
        Delivery::default()
    } else {
        let engine = args.sweep.destination.context.as_deref();
        let resumed = history.resumed.as_ref().map(|resumed| &resumed.report.header);
        Delivery::for_apply(sweep, target, launch, &args.code, engine, resumed)?
    };
    if args.dry_run.is_some() {
        let mut diagnostics = Diagnostics::default();
        target.check(launch, &mut diagnostics)?;
        for step in delivery.steps().iter().filter(|step| !step.starts_with(' ')) {
            diagnostics.push(Diagnostic::notice(format!("without --dry-run, {step}")));
        }
        ui::flush(&mut diagnostics);
        preview(args, target, launch)?;
        ui::say(format!("{}; {} accepts it", headline(&launch.plan), history.destination));
        return Ok(());
    }
    if is_whole {
        ui::say(format!("`{id}` has been launched already; `sweep status {id}` shows what is there of it"));
    } else {
        submit(machine, target, launch, &delivery, history, args.yes)?;
        ui::say(format!("launched `{id}`"));
    }
    // Stdout is the shell's.
    if matches!(launch.header.one_off, Some(OneOff::Shell { .. })) {
        return Ok(());
    }
    let printed = print_id(args.output.format, id);
    // A reader that has left must not end the wait with exit code 0.
    if args.waiting.is_wanted() {
        return Ok(());
    }
    print_next_steps(target, id);
    printed
}

pub(super) fn print_id(format: Format, id: &str) -> Result<()> {
    ui::print(match format {
        Format::Json => format!("{{\"launch_id\":\"{id}\"}}\n"),
        Format::Text => format!("{id}\n"),
    })
}

struct Chosen {
    runs: Vec<Run>,
    members: Vec<Member>,
    /// How many runs are skipped with no known outcome.
    unknown: usize,
}

fn petname() -> String {
    petname::petname(2, "-").filter(|name| check_launch_id(name).is_ok()).unwrap_or_else(petname)
}

fn preview(args: &Args, target: &dyn Target, launch: &Launch) -> Result<()> {
    let mut out = Out::new();
    target.preview(launch, args.output.format == Format::Json, &mut |text| out.write(text))?;
    out.flush()
}

/// The runs that are due, having said which are not.
fn choose_runs(args: &Args, sweep: &Sweep, runs: Vec<Run>, history: &History) -> Chosen {
    let standings = standings(runs.iter(), &sweep.stamps, &history.others);
    // A launch that is being completed has the runs that it had, unless another is doing them by now.
    let resumed = history.resumed.as_ref().map(|resumed| &resumed.report).filter(|report| report.missing() == 0);
    let is_partial = history.resumed.as_ref().is_some_and(|resumed| resumed.is_partial);
    let fixed: Option<HashSet<_>> = resumed.map(|resumed| resumed.runs.iter().map(|run| run.member.id).collect());
    let is_due = |(run, standing): &(Run, Standing)| {
        let is_taken_over = is_partial && *standing == Standing::UnderWay;
        standing.is_due(&args.rerun) || (fixed.as_ref().is_some_and(|fixed| fixed.contains(&run.id)) && !is_taken_over)
    };
    let (due, skipped): (Vec<_>, Vec<_>) = runs.into_iter().zip(standings).partition(is_due);
    if !skipped.is_empty() {
        ui::say(format!(
            "skipping {}: {}",
            count(skipped.len(), "run"),
            tally(skipped.iter().map(|(_, standing)| *standing))
        ));
    }
    for (standing, meaning) in [
        (Standing::Stale, "succeeded with another image, code, env, setup or args"),
        (Standing::Unknown, "may or may not have succeeded"),
    ] {
        if skipped.iter().map(|(_, standing)| standing).contains(&standing) {
            ui::say(format!("  {0} runs {meaning}; `--rerun {0}` launches them", standing.word()));
        }
    }
    let owed = owed_a_fresh_start(&history.others);
    let with_member = |(run, standing): (Run, Standing)| {
        let member = Member { afresh: standing.is_rerun(&args.rerun) || owed.contains(&run.id), ..sweep.member(&run) };
        (run, member)
    };
    let (runs, members) = due.into_iter().map(with_member).unzip();
    Chosen { runs, members, unknown: skipped.iter().filter(|(_, standing)| *standing == Standing::Unknown).count() }
}

fn free_id(args: &Args, machine: &Machine, target: &dyn Target, history: &History) -> Result<String> {
    if let Some(id) = &args.launch_id {
        if history.resumed.is_none() && !target.list(Which::Launch(id))?.is_empty() {
            let error = Diagnostic::error(format!("the launch id `{id}` is in use on {}", history.destination));
            return Err(error.hint(format!("choose another, or `sweep delete {id}` first")).into());
        }
        return Ok(id.clone());
    }
    let used: HashSet<String> = machine.ledger()?.entries()?.into_iter().map(|entry| entry.header.id).collect();
    loop {
        let id = petname();
        if !used.contains(&id) && target.list(Which::Launch(&id))?.is_empty() {
            return Ok(id);
        }
    }
}
