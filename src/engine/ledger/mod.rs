//! Launches and what was seen of their runs, kept in SQLite after the containers are gone.

mod entry;
mod results;
mod rows;
mod schema;

use std::path::{Path, PathBuf};

use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior, params};

pub use entry::Entry;

use crate::model::error::Diagnostic;
use crate::model::run::{Destination, Header, LaunchStatus, RunStatus};
use crate::planner::plan::Batch;

type Result<T> = std::result::Result<T, Diagnostic>;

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
        Ok(Self { connection: schema::open(&path)?, path })
    }

    fn read<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        work(&self.connection).map_err(|error| schema::explain(&self.path, &error))
    }

    /// Takes the lock before it reads, so that two processes never merge into the same old state.
    fn write<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        self.read(|connection| {
            let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
            let result = work(&transaction)?;
            transaction.commit().map(|()| result)
        })
    }

    /// Oldest first.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        self.read(|connection| rows::launches(connection, "1", &[]))
    }

    pub fn entries_of(&self, sweep: &str) -> Result<Vec<Entry>> {
        self.read(|connection| rows::launches(connection, "sweep = ?", &[&sweep]))
    }

    /// The launch as it was last seen.
    pub fn report(&self, entry: &Entry) -> Result<LaunchStatus> {
        self.read(|connection| Ok(LaunchStatus::new(entry.header.clone(), rows::runs(connection, entry.key)?)))
    }

    /// Leaves a mark before anything is made, so that a crash loses no launch.
    pub fn begin(&self, at: &Destination, batch: &Batch) -> Result<()> {
        self.write(|connection| match rows::find_launch(connection, at, &batch.header)? {
            Some(_) => Ok(()),
            None => {
                rows::put_runs(connection, rows::insert_launch(connection, at, &batch.header, false)?, &queued(batch))
            }
        })
    }

    /// Notes that a round has been made whole.
    pub fn finish(&self, at: &Destination, batch: &Batch) -> Result<()> {
        let header = &batch.header;
        self.write(|connection| {
            let Some(entry) = rows::find_launch(connection, at, header)? else { return Ok(()) };
            if entry.header.batch < header.batch {
                rows::put_runs(connection, entry.key, &queued(batch))?;
            }
            let update = "UPDATE launches SET submitted = 1, header = ?, recipe = ?, recipe_round = ? WHERE key = ?";
            connection.execute(update, params![header.to_json(), batch.recipe, header.batch, entry.key]).map(drop)
        })
    }

    /// Drops the mark of a launch of which nothing was made.
    pub fn forget(&self, at: &Destination, header: &Header) -> Result<()> {
        self.write(|connection| {
            let Some(entry) = rows::find_launch(connection, at, header)?.filter(|entry| !entry.submitted) else {
                return Ok(());
            };
            connection.execute("DELETE FROM runs WHERE launch = ?", [entry.key])?;
            connection.execute("DELETE FROM launches WHERE key = ?", [entry.key]).map(drop)
        })
    }

    /// Combines what the target shows of a launch, or that it shows nothing, with what was known. Gives the result.
    pub fn note(&self, at: &Destination, header: &Header, seen: Option<LaunchStatus>) -> Result<LaunchStatus> {
        self.write(|connection| {
            let entry = rows::find_launch(connection, at, header)?;
            let key = entry
                .as_ref()
                .map_or_else(|| rows::insert_launch(connection, at, header, true), |entry| Ok(entry.key))?;
            let known = LaunchStatus::new(
                entry.map_or_else(|| header.clone(), |entry| entry.header),
                rows::runs(connection, key)?,
            );
            let merged = known.clone().update(seen);
            let is_news = |run: &&RunStatus| {
                let before = known.runs.binary_search_by_key(&run.member.index, |known| known.member.index);
                before.ok().is_none_or(|at| RunStatus { stuck: run.stuck, ..known.runs[at].clone() } != **run)
            };
            rows::put_runs(connection, key, merged.runs.iter().filter(is_news))?;
            if merged.header != known.header {
                connection
                    .execute("UPDATE launches SET header = ? WHERE key = ?", params![merged.header.to_json(), key])?;
            }
            Ok(merged)
        })
    }

    /// Stores the last word on a launch that is being deleted.
    pub fn close(&self, at: &Destination, report: &LaunchStatus, is_gone: bool) -> Result<()> {
        self.write(|connection| {
            let Some(entry) = rows::find_launch(connection, at, &report.header)? else { return Ok(()) };
            rows::put_runs(connection, entry.key, &report.runs)?;
            connection.execute("UPDATE launches SET deleted = ? WHERE key = ?", params![is_gone, entry.key]).map(drop)
        })
    }

    /// The recipe of the launch's latest round, if this machine made that round.
    pub fn recipe(&self, at: &Destination, header: &Header) -> Result<Option<String>> {
        self.read(|connection| {
            let Some(entry) = rows::find_launch(connection, at, header)? else { return Ok(None) };
            let select = "SELECT recipe FROM launches WHERE key = ? AND recipe_round = ?";
            connection.query_row(select, params![entry.key, header.batch], |row| row.get(0)).optional()
        })
    }
}

fn queued(batch: &Batch) -> Vec<RunStatus> {
    batch.members.iter().map(|member| RunStatus::queued(*member, batch.header.batch)).collect()
}
