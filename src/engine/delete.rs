//! Stops a launch and removes all that it made, after saving its outcomes and results in the ledger.

use super::event::Event;
use super::find::Launch;
use super::instance::Engine;
use super::results::preserve;
use super::steering::{end_steering, log_path};
use crate::analysis::history::{Submitted, after_deletion};
use crate::model::error::{Diagnostic, Error, ErrorKind, Result};
use crate::model::run::{Header, LaunchStatus, State};
use crate::targets::target::Detail;

/// Returns what was removed, in words, or `None` if nothing was left.
/// `agreed` is the launch that the user was asked about, if they were. Its id may be another launch's by now.
pub fn delete(launch: &Launch<'_>, agreed: Option<&Header>) -> Result<Option<String>> {
    let Launch { engine, destination, id, .. } = launch;
    // A launch that cannot be read can still be deleted, and if the target is out of reach, that shows below.
    let seen = launch.look(Detail::Runs);
    if let (Ok(seen), Some(agreed)) = (&seen, agreed)
        && !seen.header.is_same_launch(agreed)
    {
        let error = Diagnostic::error(format!("`{id}` has been deleted and launched anew meanwhile"));
        return Err(error.kind(ErrorKind::Conflict).hint("run this again, if the new launch is to go too").into());
    }
    let seen = match seen {
        Ok(seen) if seen.awaits_steering() => {
            // If this fails, the steerer ends when it finds the launch gone.
            _ = end_steering(launch, &seen, "it was deleted");
            launch.look(Detail::Runs)
        }
        seen => seen,
    };
    let last_status = seen.as_ref().ok().map(|seen| save(launch, seen));

    tracing::debug!(launch = id, "deleting");
    let removed = engine.telling(|diagnostics| launch.target().delete(id, seen.as_ref().ok(), diagnostics))?;
    _ = std::fs::remove_file(log_path(launch));
    if let Some(status) = last_status.or_else(|| launch.note(None, None).ok()) {
        engine.try_ledger(|ledger| ledger.mark_deleted(destination, &status));
    }
    if let (Err(error), Some(_)) = (&seen, &removed) {
        warn(engine, "its outcomes are kept only as they were last seen", error);
    }
    Ok(removed)
}

/// Copies into the ledger what is about to go. Returns the launch as the deletion will leave it.
fn save(launch: &Launch<'_>, seen: &LaunchStatus) -> LaunchStatus {
    let (engine, running) = (launch.engine, seen.count(State::Running));
    if running > 0 {
        engine.emit(Event::Stopping { launch_id: &launch.id, runs: running });
    }
    if let Err(error) = preserve(launch, seen) {
        warn(engine, "its configs and series cannot be kept", &error);
    }
    let entry = engine.read_ledger(|ledger| ledger.entry(&launch.destination, &seen.header));
    let status = after_deletion(seen.clone(), entry.is_some_and(|entry| entry.submitted == Submitted::Begun));
    engine.try_ledger(|ledger| ledger.put_runs(&launch.destination, &status));
    status
}

fn warn(engine: &Engine, loss: &str, error: &Error) {
    let cause = error.diagnostics.first().map_or("", |cause| &cause.message);
    engine.tell(Diagnostic::warning(format!("{loss}: {cause}")));
}
