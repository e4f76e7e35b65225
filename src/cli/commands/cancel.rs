use itertools::Itertools;

use super::shared::find::{self, Found};
use super::shared::flags::Where;
use super::shared::machine::Machine;
use crate::cli::{ui, view};
use crate::model::error::{Diagnostics, Result, count};
use crate::model::run::RunStatus;
use crate::targets::Detail;

#[derive(clap::Args)]
pub struct Args {
    /// A launch id, the start of one, or `last`
    id: String,
    /// Runs, by name, index or the start of the id [default: all]
    #[arg(value_name = "RUN")]
    runs: Vec<String>,
    #[command(flatten)]
    destination: Where,
}

pub fn run(args: &Args) -> Result<()> {
    let machine = Machine::new()?;
    let found = Found::new(&machine, &args.id, &args.destination)?;
    let report = found.look(Detail::Runs)?;
    let named: Vec<&RunStatus> = args.runs.iter().map(|typed| find::run(&report, typed)).try_collect()?;
    for run in named.iter().filter(|run| run.state.has_ended()) {
        ui::say(format!("{} has ended already: {}", report.name_of(run), run.state.word()));
    }
    let chosen = if named.is_empty() { report.runs.iter().collect() } else { named };
    let open =
        chosen.iter().filter(|run| !run.state.has_ended()).map(|run| run.member.index).sorted().dedup().collect_vec();
    if open.is_empty() && !(args.runs.is_empty() && report.active) {
        ui::say("there is nothing to cancel");
        return Ok(());
    }
    ui::say(format!("cancelling {} of `{}`", count(open.len(), "run"), found.id));
    let mut diagnostics = Diagnostics::default();
    found.target.cancel(&found.id, Some(&open[..]).filter(|_| !args.runs.is_empty()), &mut diagnostics)?;
    ui::flush(&mut diagnostics);
    ui::say(view::status::summary(&found.look(Detail::Runs)?));
    Ok(())
}
