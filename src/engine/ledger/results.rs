//! What results are made from once a launch is gone: its sweep, and what was read from its logs.

use std::collections::HashMap;

use rusqlite::params;

use super::{Ledger, Result, rows};
use crate::model::run::{Destination, Header};

impl Ledger {
    /// The latest recipe that this machine has made or seen. Only `recipe` may be launched from.
    pub fn known_recipe(&self, at: &Destination, header: &Header) -> Result<Option<String>> {
        self.read(|connection| {
            let Some(entry) = rows::find_launch(connection, at, header)? else { return Ok(None) };
            let select = "SELECT coalesce(recipe, seen_recipe) FROM launches WHERE key = ?";
            connection.query_row(select, [entry.key], |row| row.get(0))
        })
    }

    pub fn note_recipe(&self, at: &Destination, header: &Header, recipe: &str) -> Result<()> {
        self.write(|connection| {
            let Some(entry) = rows::find_launch(connection, at, header)? else { return Ok(()) };
            connection
                .execute("UPDATE launches SET seen_recipe = ? WHERE key = ?", params![recipe, entry.key])
                .map(drop)
        })
    }

    /// By the run's index.
    pub fn readings(&self, at: &Destination, header: &Header) -> Result<HashMap<usize, String>> {
        self.read(|connection| {
            let Some(entry) = rows::find_launch(connection, at, header)? else { return Ok(HashMap::new()) };
            connection
                .prepare("SELECT run_index, json FROM readings WHERE launch = ?")?
                .query_map([entry.key], |row| Ok((row.get::<_, u32>(0)? as usize, row.get(1)?)))?
                .collect()
        })
    }

    pub fn note_readings(
        &self,
        at: &Destination,
        header: &Header,
        readings: impl Iterator<Item = (usize, String)>,
    ) -> Result<()> {
        self.write(|connection| {
            let Some(entry) = rows::find_launch(connection, at, header)? else { return Ok(()) };
            let mut put = connection.prepare("INSERT OR REPLACE INTO readings VALUES (?, ?, ?)")?;
            for (index, json) in readings {
                put.execute(params![entry.key, index as u32, json])?;
            }
            Ok(())
        })
    }
}
