//! Launches as batch Jobs, JobSets or Run:ai workloads. Only this folder speaks to an API server.

mod access;
mod cancel;
mod cancellation;
mod check;
mod client;
mod clues;
mod connect;
mod connection;
mod definitions;
mod described;
mod dismiss;
mod doctor;
mod failure;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod handover;
mod inbox;
mod jobset;
mod kinds;
mod kueue;
mod listing;
mod logs;
mod mirror;
mod native;
mod note;
mod objects;
mod observe;
mod offline;
mod quota;
mod recipients;
mod remove;
pub mod render;
mod runai;
mod secrets;
mod services;
mod states;
mod submit;
mod successes;
mod target;
mod terminal;
mod waiting;
mod watch;
mod workload;

pub use definitions::{JOBSET, KUBERNETES, RUNAI};
