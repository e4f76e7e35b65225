//! Launches and what was seen of their runs, kept in SQLite after the containers are gone.

mod batches;
mod entry;
mod launches;
mod results;
mod runs;
mod schema;
mod snapshots;
mod store;
#[cfg(test)]
mod tests;
mod updates;

pub use entry::Entry;
pub use results::Recipe;
pub use store::Ledger;
