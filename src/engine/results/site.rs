//! Where a sweep's launches are, and what is known of them whether or not that place can be reached.

use crate::engine::find::Launch;
use crate::engine::instance::{Connection, Engine};
use crate::engine::ledger::Recipe;
use crate::model::error::{Diagnostic, Error, Result};
use crate::model::run::{Destination, Header, LaunchStatus};
use crate::targets::address::Address;

pub struct Site<'e> {
    pub engine: &'e Engine,
    pub connection: Connection,
    pub destination: Destination,
    /// The launches that the target has just shown. The id of any other may be a later launch's by now.
    pub present: Vec<Header>,
}

/// The launches that a table of results was made from, earliest first, and where they are.
pub struct Whereabouts<'e> {
    pub site: Site<'e>,
    pub launches: Vec<LaunchStatus>,
}

impl<'e> Site<'e> {
    /// Returns the site of a launch that has just been looked at.
    pub fn of(launch: &Launch<'e>, status: &LaunchStatus) -> Self {
        let Launch { engine, connection, destination, .. } = launch.clone();
        Self { engine, connection, destination, present: vec![status.header.clone()] }
    }

    /// Returns a site of which only the ledger is asked.
    pub fn offline(engine: &'e Engine, address: &Address) -> Self {
        let connection = engine.connect(address);
        Self {
            engine,
            destination: connection.target.destination_offline().unwrap_or_default(),
            connection,
            present: Vec::new(),
        }
    }

    pub fn has(&self, header: &Header) -> bool {
        self.present.iter().any(|present| present.is_same_launch(header))
    }

    /// Returns a recipe that has the launch's sweep. Any batch's will do, and the latest that the ledger has is taken.
    pub fn any_recipe(&self, header: &Header) -> Result<Option<String>> {
        match self.stored_recipe(header, header.batch.number) {
            Some(stored) => Ok(Some(stored.text)),
            None => self.fetch_recipe(header, header.batch.number),
        }
    }

    pub fn recipe_of_batch(&self, header: &Header, batch: u32) -> Result<Option<String>> {
        match self.stored_recipe(header, batch) {
            Some(stored) if stored.batch == batch => Ok(Some(stored.text)),
            _ => self.fetch_recipe(header, batch),
        }
    }

    fn stored_recipe(&self, header: &Header, batch: u32) -> Option<Recipe> {
        self.engine.read_ledger(|ledger| ledger.recipe_up_to(&self.destination, header, batch))
    }

    /// The recipe is copied into the ledger, so that its configs outlive the launch.
    fn fetch_recipe(&self, header: &Header, batch: u32) -> Result<Option<String>> {
        if !self.has(header) {
            return Ok(None);
        }
        let recipe = self.connection.target.recipe(header, batch)?;
        if let Some(recipe) = &recipe {
            self.engine.try_ledger(|ledger| ledger.note_recipe(&self.destination, header, batch, recipe));
        }
        Ok(recipe)
    }
}

/// Says that the ledger stands in for a target that has failed with `error`.
pub fn warn_of_old_news(engine: &Engine, error: Error) {
    if let Some(cause) = error.diagnostics.into_iter().next() {
        let message = format!("the runs are shown as they were last seen: {}", cause.message);
        engine.tell(Diagnostic { message, ..cause.into_warning() });
    }
}
