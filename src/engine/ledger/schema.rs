//! Opening the ledger's file, which is never replaced or repaired: it may be the only record of results.

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, TransactionBehavior};

use crate::engine::project::make_private_folder;
use crate::model::error::{Diagnostic, ErrorKind};

/// Each entry takes the schema one version further. Released entries never change.
const MIGRATIONS: [&str; 1] = ["
    CREATE TABLE launches (
        key INTEGER PRIMARY KEY AUTOINCREMENT,
        target TEXT NOT NULL, server TEXT NOT NULL, namespace TEXT NOT NULL, context TEXT,
        id TEXT NOT NULL, created INTEGER NOT NULL, sweep TEXT NOT NULL,
        header TEXT NOT NULL,
        recipe TEXT, recipe_round INTEGER, seen_recipe TEXT,
        submitted INTEGER NOT NULL, deleted INTEGER NOT NULL DEFAULT 0,
        UNIQUE (id, created, target, server, namespace)
    );
    CREATE INDEX launches_by_sweep ON launches (sweep);
    CREATE TABLE runs (
        launch INTEGER NOT NULL, run_index INTEGER NOT NULL,
        id TEXT NOT NULL, stamp INTEGER NOT NULL, earlier_attempts INTEGER NOT NULL, afresh INTEGER NOT NULL,
        round INTEGER NOT NULL, state TEXT NOT NULL, exit_code INTEGER, reason TEXT, remedy TEXT,
        attempts INTEGER NOT NULL, started INTEGER, ended INTEGER, place TEXT,
        recorded INTEGER NOT NULL, restarted INTEGER NOT NULL, metrics TEXT NOT NULL,
        PRIMARY KEY (launch, run_index)
    ) WITHOUT ROWID;
    CREATE TABLE readings (
        launch INTEGER NOT NULL, run_index INTEGER NOT NULL, json TEXT NOT NULL,
        PRIMARY KEY (launch, run_index)
    );
"];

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
    let version =
        |connection: &Connection| connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0));
    if version(&connection).map_err(failed)? as usize == MIGRATIONS.len() {
        return Ok(connection);
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate).map_err(failed)?;
    let Some(pending) = MIGRATIONS.get(version(&transaction).map_err(failed)? as usize..) else {
        let error = Diagnostic::error(format!("the ledger {} was written by a newer sweep", path.display()));
        return Err(error.kind(ErrorKind::Storage).hint("upgrade sweep, or set SWEEP_STATE_DIR to another folder"));
    };
    pending.iter().try_for_each(|migration| transaction.execute_batch(migration)).map_err(failed)?;
    transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32).map_err(failed)?;
    transaction.commit().map_err(failed)?;
    Ok(connection)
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
