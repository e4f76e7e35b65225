mod due;
mod id;
mod outcome;

use due::Due;

use crate::cli::commands::shared::choose_file;
use crate::cli::commands::shared::delivery::{Delivery, left_undone};
use crate::cli::commands::shared::flags::{CodeFlags, DryRun, Format, LaunchFlags, SweepFlags, Waiting};
use crate::cli::commands::shared::history::History;
use crate::cli::commands::shared::machine::Machine;
use crate::cli::commands::shared::submit::{print_id, submit};
use crate::cli::commands::shared::sweep::{Round, Sweep};
use crate::cli::ui::{self, Out};
use crate::cli::view::plan::headline;
use crate::model::error::{Diagnostic, Diagnostics, Result};
use crate::model::run::{Member, OneOff};
use crate::planner::expand::Run;
use crate::planner::plan::Batch;
use crate::planner::plan::select::Rerun;
use crate::targets::{Target, now_millis};

#[derive(clap::Args)]
pub struct Args {
    /// Also launch runs that would be skipped; their old folders are moved aside
    #[arg(long, value_enum, value_name = "WHICH", value_delimiter = ',')]
    pub(super) rerun: Vec<Rerun>,
    #[command(flatten)]
    pub(super) launch: LaunchFlags,
    #[command(flatten)]
    pub(super) sweep: SweepFlags,
    #[command(flatten)]
    pub(super) code: CodeFlags,
    #[command(flatten)]
    pub(super) waiting: Waiting,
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
    let (chosen_id, dry_run) = (args.launch.launch_id.as_deref(), args.launch.dry_run);
    chosen_id.map_or(Ok(()), id::check)?;
    let sweep = if args.code.no_build { sweep.without_build() } else { sweep };
    let target = sweep.target(machine, &args.sweep);
    if dry_run == Some(DryRun::Client) {
        return show_offline(args, &sweep, &*target, runs).map(|()| None);
    }

    let gather = if sweep.one_off.is_some() { History::of_one_off } else { History::gather };
    let history = gather(machine, &*target, &sweep.spec.name, chosen_id)?;
    history.refuse_if_cut_short()?;
    if args.sweep.destination.namespace.is_some() && history.destination.namespace.is_empty() {
        ui::report(&[Diagnostic::notice(format!("{} has no namespaces, so `-n` does nothing", history.destination))]);
    }
    let Due { runs, members, skipped } = due::choose(&sweep, runs, &history, &args.rerun);
    let mut launched = None;
    if runs.is_empty() {
        ui::say(format!("nothing to launch on {}", history.destination));
        if dry_run.is_none() {
            print_id(args.launch.format, None, args.waiting.is_wanted())?;
        }
    } else {
        let id = id::free(chosen_id, machine, &*target, &history)?;
        let created = history.resumed.as_ref().map_or_else(now_millis, |resumed| resumed.report.header.created);
        let (round, mut diagnostics) = (Round { id: &id, created, after: None }, Diagnostics::default());
        let mut launch = sweep.launch(&*target, &round, runs, members, &mut diagnostics)?;
        ui::flush(&mut diagnostics);
        send(args, machine, &sweep, &*target, &mut launch, &history)?;
        launched = dry_run.is_none().then_some(id);
    }
    if args.waiting.is_wanted() && dry_run.is_none() {
        outcome::wait(machine, args, &sweep, launched.as_deref(), &skipped)?;
    }
    Ok(launched)
}

/// The client dry run.
fn show_offline(args: &Args, sweep: &Sweep, target: &dyn Target, runs: Vec<Run>) -> Result<()> {
    let (id, mut diagnostics) = (args.launch.launch_id.clone().unwrap_or_else(id::invent), Diagnostics::default());
    let reset_output_dir = args.rerun.contains(&Rerun::All);
    let members = runs.iter().map(|run| Member { reset_output_dir, ..sweep.member(run) }).collect();
    let mut launch = sweep.launch(target, &Round::unsent(&id), runs, members, &mut diagnostics)?;
    ui::flush(&mut diagnostics);
    ui::report(&left_undone(sweep, &launch));
    launch.header.git = launch.header.git.take().or_else(|| Some(sweep.repository()?.head));
    preview(args, target, &launch)?;
    let headline = headline(&launch.plan);
    ui::say(format!("{headline}; a client dry run cannot ask what is done already, so this is the whole plan"));
    Ok(())
}

/// Submits the launch, or under `--dry-run=server` only has it checked.
fn send(
    args: &Args,
    machine: &Machine,
    sweep: &Sweep,
    target: &dyn Target,
    launch: &mut Batch,
    history: &History,
) -> Result<()> {
    let (id, is_whole) = (&launch.header.id.clone(), history.is_whole(target, launch)?);
    let delivery = if is_whole {
        Delivery::default()
    } else {
        let resumed = history.resumed.as_ref().map(|resumed| &resumed.report.header);
        Delivery::for_apply(sweep, target, launch, &args.code, &args.sweep.destination, resumed)?
    };
    if args.launch.dry_run.is_some() {
        let mut diagnostics = Diagnostics::default();
        target.check(launch, &mut diagnostics)?;
        for step in delivery.steps() {
            diagnostics.push(Diagnostic::notice(format!("without --dry-run, {}", step.what)));
        }
        ui::flush(&mut diagnostics);
        preview(args, target, launch)?;
        ui::say(format!("{}; {} accepts it", headline(&launch.plan), history.destination));
        return Ok(());
    }
    if is_whole {
        ui::say(format!("`{id}` has been launched already; `sweep status {id}` shows what is there of it"));
    } else {
        submit(machine, target, launch, &delivery, history, args.launch.yes)?;
        ui::say(format!("launched `{id}`"));
    }
    // Stdout is the shell's.
    if matches!(launch.header.one_off, Some(OneOff::Shell { .. })) {
        return Ok(());
    }
    print_id(args.launch.format, Some(id), args.waiting.is_wanted())?;
    if !args.waiting.is_wanted() {
        print_next_steps(target, id);
    }
    Ok(())
}

fn preview(args: &Args, target: &dyn Target, launch: &Batch) -> Result<()> {
    let mut out = Out::new();
    target.preview(launch, args.launch.format == Format::Json, &mut |text| out.write(text))?;
    out.flush()
}

fn print_next_steps(target: &dyn Target, id: &str) {
    ui::say("");
    for (command, what) in [
        ("status", "each run's state"),
        ("logs", "what they print; -f follows"),
        ("wait", "until they end"),
        ("results", "the runs, ranked by their metrics"),
        ("delete", "stop and remove it"),
    ] {
        ui::say(format!("  {:<width$}  # {what}", format!("sweep {command} {id}"), width = id.len() + 14));
    }
    let native = target.native_commands(id);
    if !native.is_empty() {
        ui::say("");
        native.iter().for_each(|command| ui::say(format!("  {command}")));
    }
}
