//! A launch whose target is known, so that it can be looked at and acted on.

use super::address::PartialAddress;
use crate::analysis::history::merge;
use crate::engine::instance::{Connection, Engine};
use crate::engine::ledger::Entry;
use crate::engine::note::with_note;
use crate::model::error::{Diagnostic, ErrorKind, Result};
use crate::model::run::{BatchKind, Destination, LaunchStatus};
use crate::planner::spec::TargetName;
use crate::targets::address::Address;
use crate::targets::definition::Capabilities;
use crate::targets::registry;
use crate::targets::target::{Detail, Target, Which};

#[derive(Clone)]
pub struct Launch<'e> {
    pub engine: &'e Engine,
    pub connection: Connection,
    pub destination: Destination,
    pub id: String,
    /// The ledger's newest launch of this id at this destination.
    pub known: Option<Entry>,
}

impl<'e> Launch<'e> {
    pub fn at(engine: &'e Engine, connection: Connection, id: &str) -> Result<Self> {
        let destination = connection.target.destination()?;
        let entries: Vec<Entry> = engine.read_ledger(|ledger| ledger.entries_with_id(id));
        let known = entries.into_iter().rfind(|entry| entry.destination.is(&destination));
        Ok(Self { engine, connection, destination, id: id.to_owned(), known })
    }

    /// The context may since have been renamed or pointed elsewhere, so it is the server that must match.
    pub(super) fn from_entry(engine: &'e Engine, entry: &Entry, wanted: &PartialAddress) -> Result<Self> {
        let (was, id) = (&entry.destination, &entry.header.id);
        let target = TargetName::from_word(&was.target).ok_or_else(|| {
            Diagnostic::error(format!("this sweep has no target `{}`", was.target)).hint("upgrade sweep")
        })?;
        for context in [was.context.clone(), wanted.context.clone()] {
            let connection = engine.connect(&Address { target, context, namespace: Some(was.namespace.clone()) });
            if let Some(destination) = connection.target.destination().ok().filter(|now| now.is(was)) {
                return Ok(Self { engine, connection, destination, id: id.clone(), known: Some(entry.clone()) });
            }
        }
        let message = format!("`{id}` was launched on {}, which the context `{was}` does not lead to", was.server);
        Err(Diagnostic::error(message)
            .kind(ErrorKind::NotFound)
            .hint("set KUBECONFIG, or pass the `--context` and `-n` that lead there")
            .into())
    }

    pub fn target(&self) -> &dyn Target {
        &*self.connection.target
    }

    pub fn capabilities(&self) -> Capabilities {
        registry::definition(self.connection.address.target).capabilities
    }

    /// Added runs use the secrets that the target has kept, so whoever steers needs none.
    pub fn reads_secrets_for(&self, kind: BatchKind) -> bool {
        kind != BatchKind::Addition || !self.capabilities().keeps_secrets
    }

    pub fn is_on_this_machine(&self) -> bool {
        registry::definition(self.connection.address.target).is_on_this_machine()
    }

    /// Whether `status` is of a launch that the ledger knows to be deleted.
    pub fn was_deleted(&self, status: &LaunchStatus) -> bool {
        self.known.as_ref().is_some_and(|known| known.deleted && known.header.is_same_launch(&status.header))
    }

    /// Looks at the launch, and notes what it sees in the ledger.
    pub fn look(&self, detail: Detail) -> Result<LaunchStatus> {
        self.note(self.observe(detail)?, None)
    }

    /// Returns what the target has of the launch, if anything.
    pub fn observe(&self, detail: Detail) -> Result<Option<LaunchStatus>> {
        let which = Which::Launch(&self.id);
        let seen = self.engine.telling(|diagnostics| self.target().observe(which, detail, diagnostics))?.pop();
        seen.map(|seen| with_note(self.target(), seen)).transpose()
    }

    /// Merges `seen` with what the ledger knows. `before` stands in for the ledger if that cannot be used.
    pub fn note(&self, seen: Option<LaunchStatus>, before: Option<&LaunchStatus>) -> Result<LaunchStatus> {
        let known = self.known.as_ref().map(|entry| &entry.header);
        let Some(header) = seen.as_ref().or(before).map(|status| &status.header).or(known).cloned() else {
            let error = Diagnostic::error(format!("nothing that describes `{}` is left", self.id));
            return Err(error.kind(ErrorKind::NotFound).hint("`sweep delete` clears its remains").into());
        };
        if let Some(noted) = self
            .engine
            .try_ledger(|ledger| ledger.note(&self.destination, &header, seen.clone(), self.engine.now_millis()))
        {
            return Ok(noted);
        }
        Ok(merge(before.cloned().unwrap_or_else(|| LaunchStatus::new(header, [], Vec::new())), seen))
    }
}
