//! Lists launches. This machine and the current cluster are asked, and launches elsewhere come from the ledger.

use std::cmp::Reverse;

use super::find::{PartialAddress, targets_to_search};
use super::history::is_of_another_project;
use super::instance::Engine;
use super::ledger::Entry;
use super::note::with_note;
use super::provenance::{Novelty, novelty};
use super::results::Site;
use crate::model::error::{Diagnostics, ErrorKind, Result};
use crate::model::run::{Destination, Header, LaunchStatus, SteeringNote};
use crate::targets::target::{Detail, Target, Which};

/// A colleague's recipe takes a request, once. Older launches than this many are compared only if the ledger has theirs.
const MOST_ASKED_FOR: usize = 20;

pub struct ListedLaunch {
    pub destination: Destination,
    pub launch: LaunchStatus,
    pub deleted: bool,
    /// Whether its target was asked just now.
    pub is_current: bool,
    /// It is set for a launch that has no note and is not its sweep's first at its destination.
    pub novelty: Option<Novelty>,
}

impl ListedLaunch {
    /// Whether its state may have changed since it was seen.
    pub fn is_dated(&self) -> bool {
        !self.is_current && !self.launch.state().has_ended()
    }
}

/// Returns the launches, newest first.
pub fn list_launches(engine: &Engine, wanted: &PartialAddress, with_deleted: bool) -> Result<Vec<ListedLaunch>> {
    let mut entries: Vec<Entry> = engine.read_ledger(|ledger| ledger.entries());
    entries.retain(|entry| wanted.admits(&entry.destination) && (with_deleted || !entry.deleted));
    let answers = engine.telling(|diagnostics| ask_targets(engine, wanted, diagnostics))?;

    let mut listed = Vec::new();
    for (Site { destination, .. }, launches) in &answers {
        for seen in launches {
            entries.retain(|entry| !(entry.destination.is(destination) && entry.header.is_same_launch(&seen.header)));
            let noted = engine
                .try_ledger(|ledger| ledger.note(destination, &seen.header, Some(seen.clone()), engine.now_millis()));
            let launch = noted.unwrap_or_else(|| seen.clone());
            listed.push(ListedLaunch {
                destination: destination.clone(),
                launch,
                deleted: false,
                is_current: true,
                novelty: None,
            });
        }
    }
    for entry in entries {
        let is_current = answers.iter().any(|(asked, _)| asked.destination.is(&entry.destination));
        let launch = engine.try_ledger(|ledger| {
            if is_current {
                ledger.note(&entry.destination, &entry.header, None, engine.now_millis())
            } else {
                ledger.status(&entry)
            }
        });
        if let Some(launch) = launch {
            listed.push(ListedLaunch {
                destination: entry.destination,
                launch,
                deleted: entry.deleted,
                is_current,
                novelty: None,
            });
        }
    }
    listed.sort_by_key(|listed| Reverse(listed.launch.sequence()));
    tell_apart(engine, &mut listed, &answers.into_iter().map(|(site, _)| site).collect::<Vec<_>>());
    Ok(listed)
}

/// Compares each launch with the one before it, which may have been deleted.
fn tell_apart(engine: &Engine, listed: &mut [ListedLaunch], sites: &[Site<'_>]) {
    let entries: Vec<Entry> = engine.read_ledger(|ledger| ledger.entries());
    for (position, row) in listed.iter_mut().enumerate().filter(|(_, row)| row.launch.header.about.note.is_none()) {
        let (destination, header) = (&row.destination, &row.launch.header);
        let is_sibling = |entry: &&Entry| {
            let is_of_this_project = !is_of_another_project(&entry.header, || header.owner.clone());
            entry.destination.is(destination) && is_of_this_project
        };
        let newest_first = entries.iter().rev().filter(|entry| entry.header.sweep == header.sweep);
        let previous = newest_first.skip_while(|entry| !entry.header.is_same_launch(header)).skip(1).find(is_sibling);
        let site = sites.iter().find(|site| site.destination.is(destination)).filter(|_| position < MOST_ASKED_FOR);
        let first_recipe = |launch: &Header| match site {
            Some(site) => site.recipe_of_batch(launch, 0).ok()?,
            None => Some(engine.read_ledger(|ledger| ledger.recipe_up_to(destination, launch, 0))?.text),
        };
        row.novelty = previous.map(|previous| novelty(&previous.header, header, first_recipe));
    }
}

/// A target that fails is a warning, unless the user named it and no other has answered.
fn ask_targets<'e>(
    engine: &'e Engine,
    wanted: &PartialAddress,
    diagnostics: &mut Diagnostics,
) -> Result<Vec<(Site<'e>, Vec<LaunchStatus>)>> {
    let (mut answers, mut failures) = (Vec::new(), Vec::new());
    for connection in targets_to_search(engine, wanted) {
        let target = connection.target.clone();
        let destination = match target.destination() {
            Ok(destination) if wanted.admits(&destination) => destination,
            Err(error) if !wanted.is_empty() => return Err(error),
            // Someone with no cluster at all needs no warning about it.
            _ => continue,
        };
        match target.observe(Which::All, Detail::Containers, diagnostics) {
            Ok(launches) => {
                let present = launches.iter().map(|launch| launch.header.clone()).collect();
                answers.push((
                    Site { engine, connection, destination, present },
                    with_notes(&*target, launches, diagnostics),
                ));
            }
            Err(error) => failures.push(error),
        }
        // The targets that follow share its server.
        if failures.last().is_some_and(|error| error.kind == ErrorKind::Unreachable) {
            break;
        }
    }
    for failure in failures {
        if !wanted.is_empty() && answers.is_empty() {
            return Err(failure);
        }
        failure.diagnostics.into_iter().for_each(|error| diagnostics.push(error.into_warning()));
    }
    Ok(answers)
}

/// One launch whose note cannot be read must not hide the others.
fn with_notes(target: &dyn Target, launches: Vec<LaunchStatus>, diagnostics: &mut Diagnostics) -> Vec<LaunchStatus> {
    let noted = |launch: LaunchStatus| {
        with_note(target, launch.clone()).unwrap_or_else(|error| {
            error.diagnostics.into_iter().for_each(|error| diagnostics.push(error.into_warning()));
            launch.with_note(SteeringNote::default())
        })
    };
    launches.into_iter().map(noted).collect()
}
