//! Launches and runs as rows, and back.

use rusqlite::{Connection, Result, Row, ToSql, params};

use super::entry::Entry;
use crate::model::run::record::RunnerMetrics;
use crate::model::run::{Destination, Header, Member, ReasonCode, RunId, RunStatus, State};

fn unreadable(column: usize) -> rusqlite::Error {
    rusqlite::Error::IntegralValueOutOfRange(column, 0)
}

/// `condition` is SQL of ours, never the user's text. Oldest first.
pub fn launches(connection: &Connection, condition: &str, values: &[&dyn ToSql]) -> Result<Vec<Entry>> {
    let entry = |row: &Row<'_>| {
        Ok(Entry {
            key: row.get(0)?,
            destination: Destination {
                target: row.get(1)?,
                server: row.get(2)?,
                namespace: row.get(3)?,
                context: row.get(4)?,
            },
            header: Header::from_json(&row.get::<_, String>(5)?).map_err(|_| unreadable(5))?,
            submitted: row.get(6)?,
            deleted: row.get(7)?,
            is_own: row.get(8)?,
        })
    };
    let columns = "key, target, server, namespace, context, header, submitted, deleted, recipe IS NOT NULL";
    connection
        .prepare_cached(&format!("SELECT {columns} FROM launches WHERE {condition} ORDER BY created, key"))?
        .query_map(values, entry)?
        .collect()
}

pub fn find_launch(connection: &Connection, at: &Destination, header: &Header) -> Result<Option<Entry>> {
    let found = launches(connection, "id = ? AND created = ?", params![header.id, header.created])?;
    Ok(found.into_iter().find(|entry| entry.destination.is(at)))
}

pub fn insert_launch(connection: &Connection, at: &Destination, header: &Header, submitted: bool) -> Result<i64> {
    connection.execute(
        "INSERT INTO launches (target, server, namespace, context, id, created, sweep, header, submitted) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        params![at.target, at.server, at.namespace, at.context, header.id, header.created, header.sweep, header.to_json(), submitted],
    )?;
    Ok(connection.last_insert_rowid())
}

const RUN_COLUMNS: &str = "run_index, id, stamp, earlier_attempts, afresh, round, state, exit_code, reason, remedy, attempts, started, ended, place, recorded, restarted, metrics";

pub fn runs(connection: &Connection, launch: i64) -> Result<Vec<RunStatus>> {
    let run = |row: &Row<'_>| {
        let id = RunId::parse(row.get_ref(1)?.as_str()?).ok_or_else(|| unreadable(1))?;
        let state = row.get_ref(6)?.as_str()?;
        Ok(RunStatus {
            member: Member {
                index: row.get::<_, u32>(0)? as usize,
                id,
                environment_hash: row.get(2)?,
                earlier_attempts: row.get(3)?,
                reset_output_dir: row.get(4)?,
            },
            batch: row.get(5)?,
            state: State::ALL.into_iter().find(|known| known.word() == state).ok_or_else(|| unreadable(6))?,
            exit_code: row.get(7)?,
            reason: row.get::<_, Option<String>>(8)?.map(|text| ReasonCode::Other.because(text)),
            remedy: row.get(9)?,
            attempts: row.get(10)?,
            started: row.get(11)?,
            ended: row.get(12)?,
            container_id: row.get(13)?,
            recorded: row.get(14)?,
            restarted: row.get(15)?,
            metrics: RunnerMetrics(row.get(16)?),
            stuck: false,
            workers: Vec::new(),
        })
    };
    connection
        .prepare_cached(&format!("SELECT {RUN_COLUMNS} FROM runs WHERE launch = ? ORDER BY run_index"))?
        .query_map([launch], run)?
        .collect()
}

pub fn put_runs<'a>(connection: &Connection, launch: i64, runs: impl IntoIterator<Item = &'a RunStatus>) -> Result<()> {
    let mut put = connection.prepare_cached(&format!(
        "INSERT OR REPLACE INTO runs (launch, {RUN_COLUMNS}) VALUES (?{})",
        ", ?".repeat(17)
    ))?;
    for run in runs {
        let Member { index, id, environment_hash, earlier_attempts, reset_output_dir } = run.member;
        put.execute(params![
            launch,
            index as u32,
            id.to_string(),
            environment_hash,
            earlier_attempts,
            reset_output_dir,
            run.batch,
            run.state.word(),
            run.exit_code,
            run.reason.as_ref().map(|reason| &reason.text),
            run.remedy,
            run.attempts,
            run.started,
            run.ended,
            run.container_id,
            run.recorded,
            run.restarted,
            run.metrics.0,
        ])?;
    }
    Ok(())
}
