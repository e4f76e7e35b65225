//! What results are made from once a launch is gone: its recipes, and what was read from its logs.

use std::collections::HashMap;

use rusqlite::{OptionalExtension, Row, named_params};

use super::launches;
use super::store::{Ledger, Result};
use crate::model::run::{Destination, Header};

pub struct Recipe {
    pub batch: u32,
    pub text: String,
    /// Whether this machine made the batch. Anyone who can edit the launch may have changed another's recipe.
    pub is_own: bool,
}

impl Ledger {
    /// Returns the recipe of the latest batch up to number `batch` for which the ledger has one.
    pub fn recipe_up_to(&self, at: &Destination, header: &Header, batch: u32) -> Result<Option<Recipe>> {
        self.read(|connection| {
            let Some(entry) = launches::find(connection, at, header)? else { return Ok(None) };
            let select = "SELECT number, recipe, is_own FROM batches
                WHERE launch = :launch AND number <= :number AND recipe IS NOT NULL ORDER BY number DESC LIMIT 1";
            let recipe = |row: &Row<'_>| {
                Ok(Recipe { batch: row.get("number")?, text: row.get("recipe")?, is_own: row.get("is_own")? })
            };
            connection.query_row(select, named_params! { ":launch": entry.key, ":number": batch }, recipe).optional()
        })
    }

    /// Keeps the recipe of a batch that was made elsewhere, so that its configs outlive it.
    pub fn note_recipe(&self, at: &Destination, header: &Header, batch: u32, recipe: &str) -> Result<()> {
        self.write(|connection| {
            let Some(entry) = launches::find(connection, at, header)? else { return Ok(()) };
            let update =
                "UPDATE batches SET recipe = :recipe WHERE launch = :launch AND number = :number AND NOT is_own";
            let values = named_params! { ":recipe": recipe, ":launch": entry.key, ":number": batch };
            connection.execute(update, values).map(drop)
        })
    }

    /// Returns what was read from each run's log, as JSON, by the run's index.
    pub fn readings(&self, at: &Destination, header: &Header) -> Result<HashMap<usize, String>> {
        self.read(|connection| {
            let Some(entry) = launches::find(connection, at, header)? else { return Ok(HashMap::new()) };
            let reading = |row: &Row<'_>| Ok((row.get::<_, u32>("run_index")? as usize, row.get("json")?));
            connection
                .prepare("SELECT run_index, json FROM readings WHERE launch = :launch")?
                .query_map(named_params! { ":launch": entry.key }, reading)?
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
            let Some(entry) = launches::find(connection, at, header)? else { return Ok(()) };
            let mut put = connection.prepare(
                "INSERT OR REPLACE INTO readings (launch, run_index, json) VALUES (:launch, :run_index, :json)",
            )?;
            for (index, json) in readings {
                put.execute(named_params! { ":launch": entry.key, ":run_index": index as u32, ":json": json })?;
            }
            Ok(())
        })
    }
}
