use super::shared::choose_file;
use super::shared::flags::{Format, Output, SweepFlags};
use super::shared::history::last_seen;
use super::shared::machine::Machine;
use super::shared::sweep::{NO_ID, Sweep};
use crate::cli::ui::{self, Out};
use crate::cli::view::plan::PlanView;
use crate::cli::view::plan_json;
use crate::model::error::{Diagnostics, Result};
use crate::planner::plan::select::{Standing, standings};

#[derive(clap::Args)]
pub struct Args {
    /// Show every run and container, however many
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    sweep: SweepFlags,
}

pub fn run(args: &Args) -> Result<()> {
    let machine = Machine::new()?;
    let file = choose_file::for_plan(&machine, &args.sweep)?;
    let mut diagnostics = Diagnostics::default();
    let (sweep, runs) = Sweep::read(&machine, &file, &args.sweep, &mut diagnostics)?;
    let target = sweep.target(&machine, &args.sweep);
    let standings = standings(runs.iter(), &sweep.environment_hashes, &last_seen(&machine, &*target, &sweep.spec.name));
    let standings =
        Some(&standings[..]).filter(|standings| standings.iter().any(|standing| *standing != Standing::New));
    let launch = sweep.unsent(&*target, NO_ID, runs, &mut diagnostics)?;
    ui::flush(&mut diagnostics);

    let mut out = Out::new();
    match args.output.format {
        Format::Text => {
            out.write(PlanView { plan: &launch.plan, standings, width: ui::width(), all: args.all }.render())?
        }
        Format::Json => plan_json::write(&launch.plan, standings, &mut |text| out.write(text))?,
    }
    // The process is about to end, and freeing a large plan takes a tenth of its time.
    std::mem::forget(launch);
    out.flush()
}
