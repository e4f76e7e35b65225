//! The open ledger, its transactions, and the launches that it lists.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, Transaction, TransactionBehavior, named_params};

use super::entry::Entry;
use super::{batches, launches, runs, schema};
use crate::model::error::Diagnostic;
use crate::model::run::{Destination, Header, LaunchStatus, SteeringNote};

pub(super) type Result<T> = std::result::Result<T, Diagnostic>;

pub struct Ledger {
    path: PathBuf,
    connection: Connection,
}

impl Ledger {
    pub fn path(state_dir: &Path) -> PathBuf {
        state_dir.join("ledger.sqlite")
    }

    pub fn open(state_dir: &Path) -> Result<Self> {
        let path = Self::path(state_dir);
        tracing::debug!(path = %path.display(), "opening the ledger");
        Ok(Self { connection: schema::open(&path)?, path })
    }

    pub(super) fn read<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        work(&self.connection).map_err(|error| schema::explain(&self.path, &error))
    }

    /// Takes the lock before it reads, so that two processes never merge into the same old state.
    pub(super) fn write<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        self.read(|connection| {
            let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
            let result = work(&transaction)?;
            transaction.commit().map(|()| result)
        })
    }

    /// Returns all launches, oldest first.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        self.read(|connection| launches::select(connection, "TRUE", &[]))
    }

    pub fn entries_of(&self, sweep: &str) -> Result<Vec<Entry>> {
        self.read(|connection| launches::select(connection, "sweep = :sweep", named_params! { ":sweep": sweep }))
    }

    pub fn entries_with_id(&self, id: &str) -> Result<Vec<Entry>> {
        self.read(|connection| launches::select(connection, "id = :id", named_params! { ":id": id }))
    }

    pub fn entry(&self, at: &Destination, header: &Header) -> Result<Option<Entry>> {
        self.read(|connection| launches::find(connection, at, header))
    }

    /// Returns the launch as it was last seen.
    pub fn status(&self, entry: &Entry) -> Result<LaunchStatus> {
        self.read(|connection| stored_status(connection, entry))
    }

    /// Returns the highest sequence of any batch that this machine has made or seen.
    pub fn highest_sequence(&self) -> Result<i64> {
        self.read(batches::highest_sequence)
    }
}

pub(super) fn stored_status(connection: &Connection, entry: &Entry) -> rusqlite::Result<LaunchStatus> {
    let (batches, runs) = (batches::select(connection, entry.key)?, runs::select(connection, entry.key)?);
    let end = entry.header.steering.as_ref().map(|_| launches::steering_end(connection, entry.key)).transpose()?;
    Ok(LaunchStatus {
        steering: end.map(SteeringNote::with_end),
        ..LaunchStatus::new(entry.header.clone(), batches, runs)
    })
}
