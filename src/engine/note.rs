//! Reads and changes a launch's steering note.

use crate::model::error::{Diagnostic, ErrorKind, Result};
use crate::model::run::{Header, LaunchStatus, State, SteeringNote};
use crate::targets::target::{StoredNote, Target};

/// Each lost race means that another writer has got through, so this many never happen by chance.
const MOST_RACES: usize = 50;

pub fn read_note(target: &dyn Target, launch: &Header) -> Result<SteeringNote> {
    parse(target.read_note(launch)?.as_ref())
}

/// A launch that has no note yet has an empty one.
fn parse(stored: Option<&StoredNote>) -> Result<SteeringNote> {
    Ok(stored.map(|stored| SteeringNote::from_json(&stored.text)).transpose()?.unwrap_or_default())
}

/// Applies `change` to the note as it is now, and returns the result. `change` is called again if another writer came between.
pub fn update_note(
    target: &dyn Target,
    launch: &Header,
    mut change: impl FnMut(&mut SteeringNote),
) -> Result<SteeringNote> {
    for _ in 0..MOST_RACES {
        let stored = target.read_note(launch)?;
        let before = parse(stored.as_ref())?;
        let mut note = before.clone();
        change(&mut note);
        if note == before
            || target.swap_note(launch, &note.to_json(), stored.as_ref().map(|stored| &*stored.revision))?
        {
            return Ok(note);
        }
    }
    let error = Diagnostic::error(format!("the steering note of `{}` keeps changing", launch.id));
    Err(error.kind(ErrorKind::Conflict).hint("try again").into())
}

/// Adds what the note says to a launch that has just been seen. A run is noted before it is told to stop, so in this
/// order a pruned run never passes for a cancelled one.
pub fn with_note(target: &dyn Target, launch: LaunchStatus) -> Result<LaunchStatus> {
    let is_steered = launch.header.steering.is_some();
    if !is_steered && launch.runs.iter().all(|run| run.state != State::Cancelled) {
        return Ok(launch);
    }
    match read_note(target, &launch.header) {
        Ok(note) => Ok(launch.with_note(note)),
        // Whoever may not read a note cannot have pruned a run by hand either.
        Err(error) if !is_steered && error.kind == ErrorKind::Denied => Ok(launch),
        Err(error) => Err(error),
    }
}
