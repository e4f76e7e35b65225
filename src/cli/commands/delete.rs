use itertools::Itertools;

use crate::cli::flags::AddressFlags;
use crate::cli::setup::open_engine;
use crate::cli::{ui, view};
use crate::engine::delete::delete;
use crate::engine::find::{Launch, Purpose, find_launch};
use crate::model::error::{Diagnostic, Error, Result};
use crate::model::run::{Header, check_launch_id};
use crate::targets::target::Detail;

#[derive(clap::Args)]
pub struct Args {
    /// Whole launch ids, or `last`
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    address: AddressFlags,
}

pub fn run(args: &Args) -> Result<()> {
    // Nothing is deleted unless every id is sound and known, and the user has agreed to each.
    args.ids.iter().try_for_each(|id| check_launch_id(id)).map_err(Error::usage)?;
    let (engine, wanted) = (open_engine()?, args.address.partial());
    let launches: Vec<Launch<'_>> =
        args.ids.iter().unique().map(|id| find_launch(&engine, id, &wanted, Purpose::Deleting)).try_collect()?;
    let asks = !args.yes && ui::can_ask();
    let agreed: Vec<_> = launches.iter().map(|launch| if asks { ask(launch) } else { Ok(None) }).try_collect()?;
    for (launch, agreed) in launches.iter().zip(agreed) {
        let Launch { id, destination, .. } = launch;
        match delete(launch, agreed.as_ref())? {
            Some(what) => ui::say(format!("deleted `{id}` from {destination}: {what}")),
            None => ui::report(&[Diagnostic::notice(format!("nothing of `{id}` was left on {destination}"))]),
        }
    }
    Ok(())
}

/// Returns the launch that the user has agreed to delete, if it could be read.
fn ask(launch: &Launch<'_>) -> Result<Option<Header>> {
    let status = launch.look(Detail::Runs).ok();
    let what = status.as_ref().map_or_else(|| launch.id.clone(), view::status::summary);
    ui::confirm(&format!("Delete {what} on {}, logs included?", launch.destination))?;
    Ok(status.map(|status| status.header))
}
