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

mod analysis;
#[cfg(feature = "bench")]
#[doc(hidden)]
pub mod bench;
mod cli;
mod engine;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
mod library;
mod model;
mod planner;
mod targets;

// For `src/main.rs` alone, and no part of what is promised.
#[doc(hidden)]
pub use crate::cli::commands::main;
pub use crate::library::{Error, ErrorKind, Options, Plan, Run, Sweep};
