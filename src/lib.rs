//! `sweep` plans experiment sweeps from one TOML file, and runs them in as few containers as possible.
//!
//! The library loads a sweep file, plans it and renders its manifests. Launching and following are the command's.
//!
//! ```
//! use sweep_planner::{Options, Sweep};
//!
//! let options = Options::default().set("grid.seed=[0, 1, 2]");
//! let plan = Sweep::load("sweeps/lr.toml", &options)?.plan("brave-otter")?;
//! assert_eq!((plan.runs().len(), plan.containers()), (12, 3));
//!
//! let first = plan.runs().next().unwrap();
//! assert!(first.argv.contains(&"--optim.lr=0.001".to_owned()));
//! assert!(plan.render()?.contains("name: lr-brave-otter-0"));
//! # Ok::<(), sweep_planner::Error>(())
//! ```

#![warn(missing_docs)]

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
mod library;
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

// For `src/main.rs` alone, and no part of what is promised.
#[doc(hidden)]
pub use commands::main;
pub use library::{Error, Options, Plan, Run, Sweep};
