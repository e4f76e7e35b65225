//! The table of batches.

use rusqlite::types::FromSqlError;
use rusqlite::{Connection, Result, Row, named_params};

use crate::model::run::{BatchHeader, BatchKind, Destination};

const KINDS: [(BatchKind, &str); 3] =
    [(BatchKind::First, "first"), (BatchKind::Retry, "retry"), (BatchKind::Addition, "addition")];

/// Returns a launch's batches, by number.
pub fn select(connection: &Connection, launch: i64) -> Result<Vec<BatchHeader>> {
    let batch = |row: &Row<'_>| {
        let word = row.get_ref("kind")?.as_str()?;
        Ok(BatchHeader {
            number: row.get("number")?,
            kind: KINDS.into_iter().find(|(_, known)| *known == word).ok_or(FromSqlError::InvalidType)?.0,
            added: row.get("added")?,
            sequence: row.get("sequence")?,
            came_after: row.get("came_after")?,
        })
    };
    let select = "SELECT number, kind, added, sequence, came_after FROM batches WHERE launch = :launch ORDER BY number";
    connection.prepare_cached(select)?.query_map(named_params! { ":launch": launch }, batch)?.collect()
}

pub fn insert_seen(connection: &Connection, launch: i64, batch: &BatchHeader) -> Result<()> {
    put(connection, launch, batch, None)
}

pub fn put_own(connection: &Connection, launch: i64, batch: &BatchHeader, recipe: &str) -> Result<()> {
    put(connection, launch, batch, Some(recipe))
}

fn put(connection: &Connection, launch: i64, batch: &BatchHeader, own_recipe: Option<&str>) -> Result<()> {
    let values = named_params! {
        ":launch": launch,
        ":number": batch.number,
        ":kind": KINDS.into_iter().find(|(kind, _)| *kind == batch.kind).map(|(_, word)| word),
        ":added": batch.added,
        ":sequence": batch.sequence,
        ":came_after": batch.came_after,
        ":is_own": own_recipe.is_some(),
        ":recipe": own_recipe,
    };
    let put = "INSERT OR REPLACE INTO batches (launch, number, kind, added, sequence, came_after, is_own, recipe)
        VALUES (:launch, :number, :kind, :added, :sequence, :came_after, :is_own, :recipe)";
    connection.execute(put, values).map(drop)
}

pub fn highest_sequence(connection: &Connection) -> Result<i64> {
    let select = "SELECT coalesce(max(max(sequence, came_after + 1)), 0) AS highest FROM batches";
    connection.query_row(select, [], |row| row.get("highest"))
}

/// Returns the sequence of the latest batch of this sweep that this machine made there, or 0.
/// A one-off does not count, since it looks at no other launch first.
pub fn latest_own_sequence(connection: &Connection, at: &Destination, sweep: &str) -> Result<i64> {
    let select = "SELECT coalesce(max(sequence), 0) AS latest FROM batches JOIN launches ON launch = key
        WHERE is_own AND sweep = :sweep AND target = :target AND server = :server AND namespace = :namespace
            AND header ->> 'one_off' IS NULL";
    let values =
        named_params! { ":sweep": sweep, ":target": at.target, ":server": at.server, ":namespace": at.namespace };
    connection.query_row(select, values, |row| row.get("latest"))
}
