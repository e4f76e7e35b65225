use std::collections::BTreeMap;

use itertools::Itertools;

use super::shared::delivery::Delivery;
use super::shared::find::{self, Found};
use super::shared::flags::{Output, Waiting, Where};
use super::shared::history::History;
use super::shared::log_printer::LogPrinter;
use super::shared::machine::Machine;
use super::shared::submit::{print_id, submit};
use super::shared::sweep::{Round, Sweep};
use super::shared::watching::{Until, Watch, conclude};
use crate::cli::{ui, view};
use crate::model::error::{Diagnostic, Diagnostics, Result, count};
use crate::model::run::{Header, LaunchStatus, Member, RunStatus, State};
use crate::planner::expand::Run;
use crate::planner::plan::select::latest;
use crate::planner::spec::Secret;
use crate::targets::Detail;

/// Object names have room for two digits.
const MAX_BATCHES: u32 = 99;

#[derive(clap::Args)]
pub struct Args {
    /// A launch id, the start of one, or `last`
    id: String,
    /// Runs that have not succeeded, by name, index or the start of the id [default: all that failed]
    #[arg(value_name = "RUN")]
    runs: Vec<String>,
    /// Change a key that is no part of a run's id, as in resources.memory=40G or node_fraction=0.5
    #[arg(long = "set", value_name = "KEY=VALUE")]
    sets: Vec<String>,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    destination: Where,
    #[command(flatten)]
    waiting: Waiting,
}

pub fn run(args: &Args) -> Result<()> {
    let machine = Machine::new()?;
    let found = Found::new(&machine, &args.id, &args.destination)?;
    let (report, history) = look(&found)?;
    let wanted = choose_runs(args, &history, &report)?;
    if wanted.is_empty() {
        ui::say(format!("there is no failed run to retry; {}", view::status::summary(&report)));
    } else {
        relaunch(args, &found, &history, &report, &wanted)?;
        ui::say(format!("retrying in `{0}`; `sweep status {0}` shows how it goes", found.id));
    }
    print_id(args.output.format, (!wanted.is_empty()).then_some(&found.id), args.waiting.is_wanted())?;
    if !args.waiting.is_wanted() {
        return Ok(());
    }
    let deadline = args.waiting.deadline();
    let logs = args.waiting.follow.then(|| LogPrinter::beside_progress(&found, &report.header.sweep));
    let report = Watch { deadline, logs, owns_launch: !wanted.is_empty(), ..Watch::default() }.run(&found)?;
    conclude(&found, &report, Until::Finished)
}

/// The launch and its sweep's history, from one look at the target if the ledger knows which sweep that is.
fn look(found: &Found<'_>) -> Result<(LaunchStatus, History)> {
    let gather = |header: &Header| History::gather(found.machine, &*found.target, &header.sweep, None);
    if let Some(history) = found.known.as_ref().map(gather).transpose()?
        && let Some(report) = history.present_launch(&found.id)
    {
        return Ok((report.clone(), history));
    }
    let report = found.look(Detail::Runs)?;
    let history = gather(&report.header)?;
    Ok((history.present_launch(&found.id).cloned().unwrap_or(report), history))
}

/// By index. A run that a later launch has taken over is left to that launch.
fn choose_runs<'r>(args: &Args, history: &History, report: &'r LaunchStatus) -> Result<BTreeMap<usize, &'r RunStatus>> {
    let named: Vec<&RunStatus> = args.runs.iter().map(|typed| find::run(report, typed)).try_collect()?;
    if let Some(run) = named.iter().find(|run| !may_be_retried(run)) {
        let error =
            Diagnostic::error(format!("{} cannot be retried: its state is {}", report.name_of(run), run.state.word()));
        return Err(error
            .hint("`sweep cancel` stops a run, and `sweep apply --rerun all --only …` repeats one that succeeded")
            .into());
    }
    let mut chosen =
        if named.is_empty() { report.runs.iter().filter(|run| run.state == State::Failed).collect() } else { named };
    let (latest, before) = (latest(&history.others), chosen.len());
    chosen.retain(|run| latest.get(&run.member.id).is_none_or(|latest| may_be_retried(latest)));
    if chosen.len() < before {
        ui::say(format!("skipping {} that another launch has taken over", count(before - chosen.len(), "run")));
    }
    Ok(chosen.into_iter().map(|run| (run.member.index, run)).collect())
}

fn may_be_retried(run: &RunStatus) -> bool {
    run.state.has_ended() && run.state != State::Succeeded
}

fn relaunch(
    args: &Args,
    found: &Found<'_>,
    history: &History,
    report: &LaunchStatus,
    wanted: &BTreeMap<usize, &RunStatus>,
) -> Result<()> {
    let (header, target) = (&report.header, &*found.target);
    let refuse = |why: &str| {
        Diagnostic::error(format!("cannot retry `{}`: {why}", found.id))
            .hint("`sweep apply` launches the failed runs anew")
    };
    let entries = found.machine.ledger()?.entries_of(&header.sweep)?;
    if entries.iter().any(|entry| entry.deleted && entry.header.is_same_launch(header)) {
        return Err(refuse("it has been deleted").into());
    }
    if header.batch >= MAX_BATCHES {
        return Err(refuse(&format!("it has been retried {MAX_BATCHES} times")).into());
    }
    let own_recipe = found.machine.ledger()?.recipe(&found.destination, header)?;
    let is_own = own_recipe.is_some();
    let recipe = own_recipe.map_or_else(|| target.recipe(header), |recipe| Ok(Some(recipe)))?;
    let recipe = recipe.ok_or_else(|| refuse("neither this machine nor what is left of it has its sweep file"))?;

    // The sweep's warnings were given when it was applied.
    let (sweep, mut runs) = Sweep::recall(&recipe, header, &args.sets, &mut Diagnostics::default())?;
    // Whoever can edit the launch could otherwise choose which of this machine's files are sent to it.
    let is_named = |name: &str| args.sets.iter().any(|set| set.split(['.', '=']).take(2).eq(["secrets", name]));
    let mut read_here = sweep.spec.secrets.iter().filter(|secret| secret.is_from_this_machine());
    if let Some(Secret { name, .. }) = read_here.find(|secret| !is_own && !is_named(&secret.name)) {
        let error = refuse(&format!("it was made on another machine, and would read the secret {name} from this one"));
        return Err(error.hint(format!("or say where it is, as in --set secrets.{name}.env={name}")).into());
    }
    runs.retain(|run| wanted.get(&run.index).is_some_and(|failed| failed.member.id == run.id));
    if runs.len() != wanted.len() {
        return Err(refuse("with these keys the runs would have other ids").into());
    }
    let member = |run: &Run| Member {
        earlier_attempts: wanted[&run.index].attempts,
        reset_output_dir: wanted[&run.index].member.reset_output_dir,
        ..sweep.member(run)
    };
    let (members, mut diagnostics) = (runs.iter().map(member).collect(), Diagnostics::default());
    let mut launch = sweep.launch(
        target,
        &Round { id: &found.id, created: header.created, after: Some(header) },
        runs,
        members,
        &mut diagnostics,
    )?;
    ui::flush(&mut diagnostics);
    let delivery = Delivery::for_retry(found.machine, target, &mut launch)?;
    submit(found.machine, target, &mut launch, &delivery, history, args.yes)
}
