use super::apply::{self, DryRun};
use super::shared::flags::{CodeFlags, Format, Output, SweepFlags, Waiting, Where};
use super::shared::machine::Machine;
use super::shared::one_off::{self, Request, Settings, Work};
use crate::error::Result;
use crate::plan::select::Rerun;

#[derive(clap::Args)]
pub struct Args {
    /// The program and its arguments, which arrive as they are typed
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<String>,
    /// Someone will work in it, so Run:ai gets an interactive workload
    #[arg(long)]
    interactive: bool,
    #[command(flatten)]
    output: Output,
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
#[group(multiple = true, args = ["dry_run", "launch_id", "yes", "sets", "profiles", "only", "allow_dirty", "no_build"])]
pub(super) struct Launching {
    /// Print the manifests instead: `client` needs no cluster, and `server` has the cluster check them
    #[arg(long, value_enum, value_name = "MODE", num_args = 0..=1, require_equals = true, default_missing_value = "client")]
    dry_run: Option<DryRun>,
    /// Name the launch; the same command with the same id launches nothing more
    #[arg(long, value_name = "ID")]
    launch_id: Option<String>,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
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
    pub(super) fn for_apply(&self, destination: &Where, format: Format, waiting: Waiting) -> apply::Args {
        let (sets, profiles, only) = (self.sets.clone(), self.profiles.clone(), self.only.clone());
        apply::Args {
            dry_run: self.dry_run,
            launch_id: self.launch_id.clone(),
            // A deleted launch of this id had the same run id, which must not count as done.
            rerun: self.launch_id.iter().map(|_| Rerun::All).collect(),
            yes: self.yes,
            output: Output { format },
            sweep: SweepFlags { file: None, sets, profiles, only, destination: destination.clone() },
            code: self.code_flags.clone(),
            waiting,
        }
    }
}

pub fn run(args: &Args) -> Result<()> {
    let machine = Machine::new()?;
    let applying = args.launching.for_apply(&args.destination, args.output.format, args.waiting);
    let request = Request {
        work: Work::Command { words: &args.command, interactive: args.interactive },
        settings: &args.settings,
        flags: &applying.sweep,
        launch_id: applying.launch_id.as_deref(),
    };
    let (sweep, runs) = one_off::read(&machine, &request)?;
    apply::apply(&machine, &applying, sweep, runs).map(drop)
}
