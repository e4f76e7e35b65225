//! Loads sweeps, launches them and watches them. It returns values and events, and never prints or asks.

pub mod ledger;
pub mod project;
