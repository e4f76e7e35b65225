//! Opening the ledger's file, which is never replaced or repaired: it may be the only record of results.

use std::path::Path;
use std::time::Duration;

use rusqlite::backup::Backup;
use rusqlite::{Connection, ErrorCode, TransactionBehavior};

use crate::model::error::{Diagnostic, ErrorKind, Result};
use crate::targets::host::home::make_private_folder;

/// Each entry takes the schema one version further. Released entries never change.
const MIGRATIONS: [&str; 4] = [
    include_str!("version_1.sql"),
    include_str!("version_2.sql"),
    include_str!("version_3.sql"),
    include_str!("version_4.sql"),
];

/// The default rollback journal is kept, since write-ahead logging fails on a home that is on NFS.
pub fn open(path: &Path) -> Result<Connection, Diagnostic> {
    if let Some(folder) = path.parent() {
        make_private_folder(folder).map_err(|error| {
            Diagnostic::error(format!("cannot make the state directory {}: {error}", folder.display()))
                .kind(ErrorKind::Storage)
                .hint("set SWEEP_STATE_DIR to a folder that you can write to")
        })?;
    }
    let failed = |error| explain(path, &error);
    let mut connection = Connection::open(path).map_err(failed)?;
    connection.busy_timeout(Duration::from_secs(60)).map_err(failed)?;
    if version(&connection).map_err(failed)? > MIGRATIONS.len() {
        let error = Diagnostic::error(format!("the ledger {} was written by a newer sweep", path.display()));
        return Err(error.kind(ErrorKind::Storage).hint("upgrade sweep, or set SWEEP_STATE_DIR to another folder"));
    }
    match migrate(&mut connection) {
        Err(error) if error.sqlite_error_code() == Some(ErrorCode::ReadOnly) => read_only_copy(&connection),
        migrated => migrated.map(|()| connection),
    }
    .map_err(failed)
}

fn version(connection: &Connection) -> rusqlite::Result<usize> {
    connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0)).map(|version| version as usize)
}

fn migrate(connection: &mut Connection) -> rusqlite::Result<()> {
    if version(connection)? == MIGRATIONS.len() {
        return Ok(());
    }
    // Another process may be at it too, so the version is read again under the lock.
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for (position, migration) in MIGRATIONS.iter().enumerate().skip(version(&transaction)?) {
        tracing::debug!(version = position + 1, "migrating the ledger");
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", position as u32 + 1)?;
    }
    transaction.commit()
}

/// An old ledger that cannot be written, as in an archive, is migrated in memory so that it can still be read.
pub(super) fn read_only_copy(original: &Connection) -> rusqlite::Result<Connection> {
    let mut copy = Connection::open_in_memory()?;
    Backup::new(original, &mut copy)?.run_to_completion(i32::MAX, Duration::from_millis(10), None)?;
    migrate(&mut copy)?;
    copy.pragma_update(None, "query_only", true)?;
    Ok(copy)
}

pub fn explain(path: &Path, error: &rusqlite::Error) -> Diagnostic {
    let (problem, remedy) = match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            ("is in use", "try again when the other sweep command has finished")
        }
        Some(
            ErrorCode::DiskFull
            | ErrorCode::ReadOnly
            | ErrorCode::CannotOpen
            | ErrorCode::SystemIoFailure
            | ErrorCode::PermissionDenied,
        ) => ("cannot be written", "check its space and permissions, or set SWEEP_STATE_DIR to another folder"),
        _ => (
            "is damaged",
            "restore it from a backup, or move it aside: launches that still exist are then read from where they run",
        ),
    };
    Diagnostic::error(format!("the ledger {} {problem}: {error}", path.display())).kind(ErrorKind::Storage).hint(remedy)
}
