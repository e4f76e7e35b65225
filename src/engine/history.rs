//! Fetches what the target and the ledger know of one sweep. `analysis::history` says what it means.

use super::instance::Engine;
use super::note::with_note;
use crate::analysis::history::{History, KnownLaunch, Presence, Submitted, merge};
use crate::model::error::Result;
use crate::model::run::{Destination, Header, LaunchStatus};
use crate::targets::target::{Detail, Target, Which};

/// Which launches share runs with a new one.
#[derive(Clone, Copy)]
pub enum Relatives<'a> {
    /// All launches of this sweep but another project's. The function returns this project's `Header::owner`.
    Sweep(&'a str, &'a dyn Fn() -> Option<String>),
    /// A one-off shares no run with other launches of its name, so only the one that `--launch-id` names counts.
    OneOff(&'a str),
}

/// `named_id` is the value of `--launch-id`. All that the target shows is also noted in the ledger.
pub fn fetch_history(
    engine: &Engine,
    target: &dyn Target,
    destination: &Destination,
    relatives: Relatives<'_>,
    named_id: Option<&str>,
) -> Result<History> {
    let ledger = engine.ledger()?;
    let (sweep, which) = match (relatives, named_id) {
        (Relatives::Sweep(sweep, _), _) => (sweep, Which::Sweep(sweep)),
        (Relatives::OneOff(name), Some(id)) => (name, Which::Launch(id)),
        (Relatives::OneOff(_), None) => return Ok(History::default()),
    };
    let is_related = |header: &Header| header.sweep == sweep && which.includes(header);
    let is_foreign =
        |header: &Header| matches!(relatives, Relatives::Sweep(_, owner) if is_of_another_project(header, owner));

    // The ledger is read first. A launch that another process adds to it later is not yet on the target either.
    let mut entries = ledger.entries_of(sweep)?;
    entries
        .retain(|entry| entry.destination.is(destination) && is_related(&entry.header) && !is_foreign(&entry.header));
    let mut seen = engine.telling(|diagnostics| target.observe(which, Detail::Runs, diagnostics))?;
    seen.retain(|launch| is_related(&launch.header));
    let foreign: Vec<_> =
        seen.extract_if(.., |launch| is_foreign(&launch.header)).map(|launch| launch.header).collect();

    let mut launches = Vec::new();
    for launch in seen {
        let launch = with_note(target, launch)?;
        let header = launch.header.clone();
        let entry = entries.extract_if(.., |entry| entry.header.is_same_launch(&header)).next();
        launches.push(KnownLaunch {
            presence: if launch.missing() > 0 { Presence::Partial } else { Presence::Whole },
            submitted: entry.map_or(Submitted::Elsewhere, |entry| entry.submitted),
            status: ledger.note(destination, &header, Some(launch), engine.now_millis())?,
        });
    }
    for entry in entries {
        let status = match entry.submitted {
            // Another command may be making it right now, so its absence is not recorded.
            Submitted::Begun => merge(ledger.status(&entry)?, None),
            Submitted::Finished | Submitted::Elsewhere => {
                ledger.note(destination, &entry.header, None, engine.now_millis())?
            }
        };
        let presence = if entry.deleted { Presence::Deleted } else { Presence::Absent };
        launches.push(KnownLaunch { status, presence, submitted: entry.submitted });
    }
    launches.sort_by_key(|launch| launch.status.sequence());
    let mut history = History::new(launches, named_id, engine.now_millis());
    // Otherwise they would be taken for rivals that have appeared since.
    history.present.extend(foreign);
    Ok(history)
}

/// `owner` returns this project's `Header::owner`, and is asked only if that can tell.
///
/// Release 0.1 stored only the folder of a local launch. If that is gone, the project may have moved here.
pub fn is_of_another_project(header: &Header, owner: impl FnOnce() -> Option<String>) -> bool {
    let folder = || Some(header.project.as_ref().filter(|folder| folder.exists())?.to_string_lossy().into_owned());
    header.owner.clone().or_else(folder).is_some_and(|own| owner().is_some_and(|owner| owner != own))
}

/// Returns what the ledger has of this sweep at the target's destination. Nothing is asked of the target itself.
pub fn last_seen(engine: &Engine, target: &dyn Target, sweep: &str) -> Vec<LaunchStatus> {
    engine.read_ledger(|ledger| {
        let entries = ledger.entries_of(sweep)?;
        if entries.is_empty() {
            return Ok(Vec::new());
        }
        let Ok(destination) = target.destination_offline() else { return Ok(Vec::new()) };
        entries.iter().filter(|entry| entry.destination.is(&destination)).map(|entry| ledger.status(entry)).collect()
    })
}
