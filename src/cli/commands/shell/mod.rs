mod attach;
pub mod ports;

use ports::Port;

use crate::cli::commands::apply;
use crate::cli::commands::run::Launching;
use crate::cli::commands::shared::find::Found;
use crate::cli::commands::shared::flags::{DryRun, Format, Waiting, Where, seconds};
use crate::cli::commands::shared::machine::Machine;
use crate::cli::commands::shared::one_off::{self, Request, Settings, Work};
use crate::cli::commands::shared::submit::print_id;
use crate::cli::ui;
use crate::model::error::{Diagnostic, Diagnostics, Error, Result};
use crate::planner::spec::Seconds;
use crate::targets::Target;
use crate::targets::terminal::Terminal;

#[derive(clap::Args)]
pub struct Args {
    /// Attach to this launch: its id, the start of one, or `last` [default: start a new machine]
    #[arg(conflicts_with_all = ["Settings", "Launching", "detach"])]
    id: Option<String>,
    /// A run's name, its index, or the start of its id [default: the only one that has not ended]
    run: Option<String>,
    /// Run this there, in place of a shell
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
    /// While attached, offer a port of the container on 127.0.0.1; a LOCAL of 0 is any that is free
    #[arg(short, long = "port", value_name = "[LOCAL:]PORT", value_parser = Port::parse)]
    ports: Vec<Port>,
    /// Only start the machine, and print its id
    #[arg(short, long, conflicts_with_all = ["ports", "command"])]
    detach: bool,
    /// Wait until the machine is ready, even under --detach
    #[arg(long)]
    wait: bool,
    /// Wait, and show what `setup` prints meanwhile
    #[arg(short, long)]
    follow: bool,
    /// Stop waiting for the machine after this long, with exit code 124; it stays in the queue
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    timeout: Option<Seconds>,
    #[command(flatten)]
    launching: Launching,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    destination: Where,
}

pub fn run(args: &Args) -> Result<()> {
    let flags = &args.launching.launch;
    if flags.format == Format::Json && !args.detach && flags.dry_run.is_none() {
        return Err(Error::usage(Diagnostic::error("a shell prints no JSON").hint("add `--detach` or `--dry-run`")));
    }
    let machine = Box::leak(Box::new(Machine::new()?));
    let found = match &args.id {
        Some(id) => Some(Found::new(machine, id, &args.destination)?),
        None => launch(machine, args)?,
    };
    let Some(found) = found else { return Ok(()) };
    if args.detach {
        let waits = args.wait || args.follow || args.timeout.is_some();
        print_id(flags.format, Some(&found.id), waits)?;
        ui::say(format!("`sweep shell {}` attaches to it", found.id));
        return if waits { attach::wait(&found, args).map(drop) } else { Ok(()) };
    }
    let found: &Found<'_> = Box::leak(Box::new(found));
    let terminal = terminal_of(&*found.target, &found.destination.target)?;
    if args.id.is_some() {
        check_access(terminal, args)?;
    }
    attach::attach(found, terminal, args)
}

/// `None` under a dry run.
fn launch<'m>(machine: &'m Machine, args: &Args) -> Result<Option<Found<'m>>> {
    let applying = args.launching.for_apply(&args.destination, Waiting::default());
    let (flags, launch_id) = (&applying.sweep, applying.launch.launch_id.as_deref());
    let (sweep, runs) =
        one_off::read(machine, &Request { work: Work::Shell, settings: &args.settings, flags, launch_id })?;
    let (target, name) = (sweep.target(machine, flags), sweep.spec.name.clone());
    let terminal = terminal_of(&*target, &sweep.spec.target.to_string())?;
    if applying.launch.dry_run != Some(DryRun::Client) {
        check_access(terminal, args)?;
        args.ports.iter().try_for_each(|port| port.listen().map(drop))?;
    }
    let Some(id) = apply::apply(machine, &applying, sweep, runs)? else { return Ok(None) };
    Found::at(machine, target.into(), &id, &machine.read_ledger(|ledger| ledger.entries_of(&name))).map(Some)
}

fn terminal_of<'t>(target: &'t dyn Target, name: &str) -> Result<&'t dyn Terminal, Diagnostic> {
    target.terminal().ok_or_else(|| {
        Diagnostic::error(format!("the {name} target has no terminal to attach"))
            .hint("`sweep run -- COMMAND` works there; for a shell, choose another `--target`")
    })
}

fn check_access(terminal: &dyn Terminal, args: &Args) -> Result<()> {
    let mut diagnostics = Diagnostics::default();
    terminal.check_access(!args.ports.is_empty(), &mut diagnostics)?;
    ui::flush(&mut diagnostics);
    Ok(())
}
