//! Loads sweeps, launches them and watches them. It returns values and events, and never prints or asks.

pub mod cancel;
pub mod copy;
pub mod delete;
pub mod disk;
pub mod doctor;
pub mod event;
pub mod find;
mod history;
pub mod instance;
pub mod launching;
pub mod ledger;
pub mod list;
pub mod logs;
mod note;
pub mod project;
pub mod provenance;
pub mod results;
pub mod stages;
pub mod steering;
pub mod sweep;
#[cfg(test)]
mod tests;
pub mod watch;
