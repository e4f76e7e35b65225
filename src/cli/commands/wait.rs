use super::shared::find::Found;
use super::shared::flags::{Where, deadline, seconds};
use super::shared::machine::Machine;
use super::shared::watching::{Until, Watch, conclude};
use crate::model::error::Result;
use crate::planner::spec::Seconds;

#[derive(clap::Args)]
pub struct Args {
    /// A launch id, the start of one, or `last`
    id: String,
    /// What to wait for
    #[arg(long = "for", value_enum, default_value_t, value_name = "WHAT")]
    until: Until,
    /// Stop waiting after this long, with exit code 124; the runs go on
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    timeout: Option<Seconds>,
    #[command(flatten)]
    destination: Where,
}

pub fn run(args: &Args) -> Result<()> {
    let deadline = args.timeout.map(deadline);
    let machine = Machine::new()?;
    let found = Found::new(&machine, &args.id, &args.destination)?;
    let report = Watch { until: args.until, deadline, ..Watch::default() }.run(&found)?;
    conclude(&found, &report, args.until)
}
