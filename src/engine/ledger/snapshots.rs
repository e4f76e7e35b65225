//! The code snapshots that are small enough to be kept, so that they outlive their launches.

use rusqlite::{OptionalExtension, named_params};

use super::launches;
use super::store::{Ledger, Result};
use crate::model::run::{Destination, Header};

impl Ledger {
    /// The size of the largest archive that is kept.
    pub const MAX_SNAPSHOT_BYTES: usize = 4_000_000;
    pub const MAX_BYTES_OF_ALL_SNAPSHOTS: usize = 100_000_000;

    /// Records which snapshot a launch has, and keeps the archive if it is small. Those that were launched longest ago
    /// make room for it.
    pub fn keep_snapshot(&self, at: &Destination, header: &Header, sha256: &str, archive: &[u8]) -> Result<()> {
        self.write(|connection| {
            let Some(entry) = launches::find(connection, at, header)? else { return Ok(()) };
            let name = "UPDATE launches SET snapshot = :sha256 WHERE key = :key";
            connection.execute(name, named_params! { ":sha256": sha256, ":key": entry.key })?;
            if archive.len() > Self::MAX_SNAPSHOT_BYTES {
                return Ok(());
            }
            let put = "INSERT INTO snapshots (sha256, turn, archive)
                VALUES (:sha256, (SELECT coalesce(max(turn), 0) + 1 FROM snapshots), :archive)
                ON CONFLICT (sha256) DO UPDATE SET turn = excluded.turn";
            connection.execute(put, named_params! { ":sha256": sha256, ":archive": archive })?;
            let make_room = "DELETE FROM snapshots WHERE sha256 IN (SELECT sha256 FROM (
                    SELECT sha256, sum(bytes) OVER (ORDER BY turn DESC) AS bytes_since
                    FROM (SELECT sha256, turn, length(archive) AS bytes FROM snapshots)
                ) WHERE bytes_since > :limit)";
            connection.execute(make_room, named_params! { ":limit": Self::MAX_BYTES_OF_ALL_SNAPSHOTS as i64 }).map(drop)
        })
    }

    /// Returns the SHA-256 of the snapshot that this machine took for a launch, whether or not it is still kept.
    pub fn snapshot_of(&self, at: &Destination, header: &Header) -> Result<Option<String>> {
        self.read(|connection| {
            let Some(entry) = launches::find(connection, at, header)? else { return Ok(None) };
            let select = "SELECT snapshot FROM launches WHERE key = :key";
            connection.query_row(select, named_params! { ":key": entry.key }, |row| row.get(0))
        })
    }

    pub fn snapshot(&self, sha256: &str) -> Result<Option<Vec<u8>>> {
        self.read(|connection| {
            let select = "SELECT archive FROM snapshots WHERE sha256 = :sha256";
            connection.query_row(select, named_params! { ":sha256": sha256 }, |row| row.get(0)).optional()
        })
    }
}
