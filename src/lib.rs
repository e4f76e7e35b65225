//! `sweep` plans experiment sweeps from one TOML file, and runs them in as few containers as possible.
//!
//! The modules are stages, and data flows through them one way; `docs/architecture.md` has the map.

mod args;
#[cfg(feature = "bench")]
#[doc(hidden)]
pub mod bench;
mod commands;
mod document;
mod error;
mod expand;
mod expr;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
mod import;
mod ledger;
mod load;
mod net;
mod pack;
mod plan;
mod project;
mod render;
mod report;
mod results;
mod run;
mod spec;
mod target;
mod ui;
mod value;
mod view;

pub use commands::main;
