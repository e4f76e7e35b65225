use crate::cli::flags::{AddressFlags, Waiting};
use crate::cli::one_off_flags::{Launching, MachineFlags};
use crate::cli::setup::open_engine;
use crate::engine::sweep::Work;
use crate::model::error::Result;

#[derive(clap::Args)]
pub struct Args {
    /// The program and its arguments, which arrive as they are typed
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<String>,
    /// Someone will work in it, so Run:ai gets an interactive workload
    #[arg(long)]
    interactive: bool,
    #[command(flatten)]
    launching: Launching,
    #[command(flatten)]
    machine: MachineFlags,
    #[command(flatten)]
    address: AddressFlags,
    #[command(flatten)]
    waiting: Waiting,
}

pub fn run(args: &Args) -> Result<()> {
    let engine = open_engine()?;
    let applying = args.launching.applying(args.waiting);
    let work = Work::Command { words: &args.command, interactive: args.interactive };
    let (sweep, runs) = args.launching.read(&engine, work, &args.machine, &args.address)?;
    applying.apply(&engine, sweep, runs).map(drop)
}
