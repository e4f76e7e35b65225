use std::collections::HashSet;
use std::sync::{Arc, Mutex, Once};

use crate::cli::flags::AddressFlags;
use crate::cli::setup::open_engine;
use crate::cli::ui;
use crate::engine::event::{Event, Listener};
use crate::engine::find::{Purpose, find_launch};
use crate::engine::steering::{Role, Steered, steer};
use crate::engine::watch::cut_short;
use crate::model::error::{Diagnostic, Error, ErrorKind, Result};
use crate::model::run::EndKind;

#[derive(clap::Args)]
pub struct Args {
    /// A launch id, the start of one, a sweep's name, or `last`
    id: String,
    /// Leave the terminal, and end if another process steers. `apply` and `wait` pass this.
    #[arg(long, hide = true)]
    background: bool,
    #[command(flatten)]
    address: AddressFlags,
}

pub fn run(args: &Args) -> Result<()> {
    if args.background {
        _ = rustix::process::setsid();
    }
    let mut engine = open_engine()?;
    engine.listener = for_steering(engine.listener, args.background);
    let launch = find_launch(&engine, &args.id, &args.address.partial(), Purpose::Acting)?;
    let id = &launch.id;
    match steer(&launch, if args.background { Role::Leaves } else { Role::StandsBy }) {
        Ok(Steered::Ended(end)) if end.kind == EndKind::Halted => return Err(cut_short(id, &end)),
        Ok(Steered::Ended(end)) => ui::say(format!("the steering of `{id}` has ended: {}", end.reason)),
        Ok(Steered::ByAnother) => {}
        Err(error) if error.kind == ErrorKind::Interrupted => {
            let notice = Diagnostic::notice(format!("stopped steering; the runs of `{id}` go on"));
            let hint = format!("`sweep steer {id}` takes it up again, and `sweep cancel {id}` stops it");
            return Err(Error::new(ErrorKind::Interrupted, notice.hint(hint)));
        }
        Err(error) => return Err(error),
    }
    Ok(())
}

/// Each batch would bring the same notices again, and a bar of its own.
fn for_steering(printer: Listener, is_background: bool) -> Listener {
    let (said, answer) = (Mutex::new(HashSet::new()), Once::new());
    Arc::new(move |event| match event {
        Event::Progress { .. } => {}
        Event::Diagnostic(said_now) if said.lock().is_ok_and(|mut said| !said.insert(said_now.message.clone())) => {}
        Event::Steering { .. } if is_background => {
            // The command that started this process waits for an empty line.
            answer.call_once(|| _ = ui::print("\n"));
            printer(event);
        }
        _ => printer(event),
    })
}
