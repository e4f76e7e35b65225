use super::apply;
use super::shared::flags::{CodeFlags, LaunchFlags, SweepFlags, Waiting, Where};
use super::shared::machine::Machine;
use super::shared::one_off::{self, Request, Settings, Work};
use crate::model::error::Result;
use crate::planner::plan::select::Rerun;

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
    settings: Settings,
    #[command(flatten)]
    destination: Where,
    #[command(flatten)]
    waiting: Waiting,
}

/// The flags of `apply` that mean something without a file.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
// clap leaves the group of a struct empty if that flattens another, and `shell ID` conflicts with this group.
#[group(multiple = true, args = ["dry_run", "launch_id", "yes", "format", "sets", "profiles", "only", "allow_dirty", "no_build"])]
pub(super) struct Launching {
    #[command(flatten)]
    pub(super) launch: LaunchFlags,
    /// Set any key of a sweep file, as in setup='pip install -e .'
    #[arg(long = "set", value_name = "KEY=VALUE")]
    sets: Vec<String>,
    /// Use [profiles.NAME] of your config
    #[arg(long = "profile", value_name = "NAME")]
    profiles: Vec<String>,
    /// If --set makes several runs, keep only those for which this holds
    #[arg(long, value_name = "EXPR")]
    only: Vec<String>,
    #[command(flatten)]
    code_flags: CodeFlags,
}

impl Launching {
    pub(super) fn for_apply(&self, destination: &Where, waiting: Waiting) -> apply::Args {
        let (sets, profiles, only) = (self.sets.clone(), self.profiles.clone(), self.only.clone());
        apply::Args {
            // A deleted launch of this id had the same run id, which must not count as done.
            rerun: self.launch.launch_id.iter().map(|_| Rerun::All).collect(),
            launch: self.launch.clone(),
            sweep: SweepFlags { file: None, sets, profiles, only, destination: destination.clone() },
            code: self.code_flags.clone(),
            waiting,
        }
    }
}

pub fn run(args: &Args) -> Result<()> {
    let machine = Machine::new()?;
    let applying = args.launching.for_apply(&args.destination, args.waiting);
    let request = Request {
        work: Work::Command { words: &args.command, interactive: args.interactive },
        settings: &args.settings,
        flags: &applying.sweep,
        launch_id: applying.launch.launch_id.as_deref(),
    };
    let (sweep, runs) = one_off::read(&machine, &request)?;
    apply::apply(&machine, &applying, sweep, runs).map(drop)
}
