//! The table of launches.

use rusqlite::types::FromSqlError;
use rusqlite::{Connection, Result, Row, ToSql, named_params};

use super::entry::Entry;
use crate::analysis::history::Submitted;
use crate::model::run::{Destination, Header, LaunchStatus, SteeringEnd};

/// Returns launches, oldest first. `condition` is SQL of ours, and never the user's text.
pub fn select(connection: &Connection, condition: &str, values: &[(&str, &dyn ToSql)]) -> Result<Vec<Entry>> {
    let select = format!(
        "SELECT key, target, server, namespace, context, header, submitted, deleted,
            EXISTS (SELECT * FROM batches WHERE launch = key AND is_own) AS is_own,
            coalesce(
                (SELECT max(sequence, came_after + 1) FROM batches WHERE launch = key ORDER BY number LIMIT 1), created
            ) AS first_sequence
        FROM launches WHERE {condition} ORDER BY first_sequence, key"
    );
    connection.prepare_cached(&select)?.query_map(values, entry)?.collect()
}

fn entry(row: &Row<'_>) -> Result<Entry> {
    Ok(Entry {
        key: row.get("key")?,
        destination: Destination {
            target: row.get("target")?,
            server: row.get("server")?,
            namespace: row.get("namespace")?,
            context: row.get("context")?,
        },
        header: Header::from_json(row.get_ref("header")?.as_str()?).map_err(|_| FromSqlError::InvalidType)?,
        sequence: row.get("first_sequence")?,
        submitted: match (row.get("submitted")?, row.get("is_own")?) {
            (false, _) => Submitted::Begun,
            (true, true) => Submitted::Finished,
            (true, false) => Submitted::Elsewhere,
        },
        deleted: row.get("deleted")?,
    })
}

pub fn find(connection: &Connection, at: &Destination, header: &Header) -> Result<Option<Entry>> {
    let values = named_params! { ":id": header.id, ":created": header.created };
    let found = select(connection, "id = :id AND created = :created", values)?;
    Ok(found.into_iter().find(|entry| entry.destination.is(at)))
}

pub fn insert(connection: &Connection, at: &Destination, header: &Header, submitted: Submitted) -> Result<Entry> {
    connection.execute(
        "INSERT INTO launches (target, server, namespace, context, id, created, sweep, header, submitted)
        VALUES (:target, :server, :namespace, :context, :id, :created, :sweep, :header, :submitted)",
        named_params! {
            ":target": at.target,
            ":server": at.server,
            ":namespace": at.namespace,
            ":context": at.context,
            ":id": header.id,
            ":created": header.created,
            ":sweep": header.sweep,
            ":header": header.to_json(),
            ":submitted": submitted != Submitted::Begun,
        },
    )?;
    let (key, sequence) = (connection.last_insert_rowid(), header.batch.sequence);
    Ok(Entry { key, destination: at.clone(), header: header.clone(), sequence, submitted, deleted: false })
}

pub fn set_header(connection: &Connection, key: i64, header: &Header) -> Result<()> {
    let values = named_params! { ":header": header.to_json(), ":key": key };
    connection.execute("UPDATE launches SET header = :header WHERE key = :key", values).map(drop)
}

pub fn steering_end(connection: &Connection, key: i64) -> Result<Option<SteeringEnd>> {
    let end = |row: &Row<'_>| Ok(row.get_ref(0)?.as_str_or_null()?.and_then(|json| serde_json::from_str(json).ok()));
    connection.query_row("SELECT steering_end FROM launches WHERE key = :key", named_params! { ":key": key }, end)
}

pub fn set_steering_end(connection: &Connection, key: i64, launch: &LaunchStatus) -> Result<()> {
    let values =
        named_params! { ":end": launch.steering_end().and_then(|end| serde_json::to_string(end).ok()), ":key": key };
    connection.execute("UPDATE launches SET steering_end = :end WHERE key = :key", values).map(drop)
}

pub fn set_submitted(connection: &Connection, key: i64) -> Result<()> {
    connection.execute("UPDATE launches SET submitted = TRUE WHERE key = :key", named_params! { ":key": key }).map(drop)
}

pub fn set_deleted(connection: &Connection, key: i64) -> Result<()> {
    connection.execute("UPDATE launches SET deleted = TRUE WHERE key = :key", named_params! { ":key": key }).map(drop)
}

pub fn remove(connection: &Connection, key: i64) -> Result<()> {
    let values = named_params! { ":key": key };
    connection.execute("DELETE FROM runs WHERE launch = :key", values)?;
    connection.execute("DELETE FROM batches WHERE launch = :key", values)?;
    connection.execute("DELETE FROM launches WHERE key = :key", values).map(drop)
}
