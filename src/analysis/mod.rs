//! What is known of runs, and what follows from it: history, metrics and rankings. It does no I/O and reads no clock.

pub mod history;
mod median;
pub mod results;
pub mod search;
pub mod steering;
pub mod usage;
