use crate::cli::flags::{AddressFlags, seconds};
use crate::cli::setup::open_engine;
use crate::cli::waiting::{Waiter, conclude, deadline};
use crate::engine::find::{Purpose, find_launch};
use crate::engine::watch::Until;
use crate::model::error::Result;
use crate::planner::spec::Seconds;

#[derive(clap::Args)]
pub struct Args {
    /// A launch id, the start of one, a sweep's name, or `last`
    id: String,
    /// What to wait for
    #[arg(long = "for", value_enum, default_value_t, value_name = "WHAT")]
    until: What,
    /// Stop waiting after this long, with exit code 124; the runs go on
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    timeout: Option<Seconds>,
    #[command(flatten)]
    address: AddressFlags,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum What {
    /// Until no run is queued or starting
    Started,
    /// Until every run has ended
    #[default]
    Finished,
}

pub fn run(args: &Args) -> Result<()> {
    let engine = open_engine()?;
    let deadline = deadline(&engine, args.timeout);
    let launch = find_launch(&engine, &args.id, &args.address.partial(), Purpose::Reading)?;
    let until = match args.until {
        What::Started => Until::Started,
        What::Finished => Until::Finished,
    };
    let status = Waiter { until, deadline, ..Waiter::default() }.wait(&launch)?;
    conclude(&launch, &status, until)
}
