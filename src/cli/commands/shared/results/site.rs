//! Where a sweep's launches are, and what is known of them whether or not that place can be reached.

use itertools::Itertools;

use crate::cli::commands::shared::find::{Found, LAST};
use crate::cli::commands::shared::flags::Where;
use crate::cli::commands::shared::history::{History, last_seen};
use crate::cli::commands::shared::machine::Machine;
use crate::cli::ui;
use crate::engine::ledger::Entry;
use crate::model::error::{Diagnostic, Error, Level, Result};
use crate::model::run::{Destination, Header, LaunchStatus};
use crate::planner::spec::{Place, TargetName};
use crate::targets::{self, Detail, Target};

pub struct Site<'a> {
    pub machine: &'a Machine,
    pub target: &'a dyn Target,
    pub destination: Destination,
    /// The launches that the target has just shown. The id of any other may be a later launch's by now.
    present: Vec<Header>,
}

impl<'a> Site<'a> {
    /// For a launch that has just been looked at.
    pub fn of(found: &'a Found<'_>, report: &LaunchStatus) -> Self {
        let Found { machine, target, destination, .. } = found;
        Self { machine, target: &**target, destination: destination.clone(), present: vec![report.header.clone()] }
    }

    /// Calls `then` with the launch that the user means. Results outlive their cluster, so the ledger may stand in.
    pub fn with_launch<T>(
        machine: &Machine,
        typed: &str,
        flags: &Where,
        then: impl FnOnce(&Site<'_>, &LaunchStatus) -> Result<T>,
    ) -> Result<T> {
        let look = |found: Found<'_>| -> Result<_> {
            let seen = found.observe(Detail::Runs)?;
            let present = seen.iter().map(|seen| seen.header.clone()).collect_vec();
            Ok((found.note(seen, None)?, found.target, found.destination, present))
        };
        let (report, target, destination, present) = match Found::new(machine, typed, flags).and_then(look) {
            Ok(looked) => looked,
            Err(error) => {
                let Some((entry, name)) = remembered(machine, typed, flags) else { return Err(error) };
                if !entry.deleted {
                    say_last_seen(error);
                }
                let target = targets::open(flags.address(machine, name, Place::default()));
                (machine.ledger()?.report(&entry)?, target.into(), entry.destination, Vec::new())
            }
        };
        then(&Site { machine, target: &*target, destination, present }, &report)
    }

    /// With the sweep's launches at the target's destination.
    pub fn with_history(machine: &'a Machine, target: &'a dyn Target, sweep: &str) -> (Self, Vec<LaunchStatus>) {
        let (destination, present, reports) = match History::gather(machine, target, sweep, None) {
            Ok(History { destination, present, others, .. }) => (destination, present, others),
            Err(error) => {
                say_last_seen(error);
                (target.destination().unwrap_or_default(), Vec::new(), last_seen(machine, target, sweep))
            }
        };
        (Self { machine, target, destination, present }, reports)
    }

    pub fn has(&self, header: &Header) -> bool {
        self.present.iter().any(|present| present.is_same_launch(header))
    }

    /// That of a launch made elsewhere is copied into the ledger, so that its configs outlive it.
    pub fn recipe(&self, header: &Header) -> Result<Option<String>> {
        let known = self.machine.read_ledger(|ledger| ledger.known_recipe(&self.destination, header));
        if known.is_some() || !self.has(header) {
            return Ok(known);
        }
        let recipe = self.target.recipe(header)?;
        if let Some(recipe) = &recipe {
            self.machine.try_ledger(|ledger| ledger.note_recipe(&self.destination, header, recipe));
        }
        Ok(recipe)
    }
}

fn remembered(machine: &Machine, typed: &str, flags: &Where) -> Option<(Entry, TargetName)> {
    let entries: Vec<Entry> = machine.read_ledger(|ledger| ledger.entries());
    let is_meant = |header: &Header| if typed == LAST { header.user == machine.user } else { header.id == typed };
    let entry = entries.into_iter().rfind(|entry| flags.admits(&entry.destination) && is_meant(&entry.header))?;
    TargetName::from_word(&entry.destination.target).map(|name| (entry, name))
}

fn say_last_seen(error: Error) {
    if let Some(cause) = error.diagnostics.into_iter().next() {
        let message = format!("the runs are shown as they were last seen: {}", cause.message);
        ui::report(&[Diagnostic { level: Level::Warning, message, ..cause }]);
    }
}
