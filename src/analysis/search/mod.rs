//! Bayesian search and early stopping, on plain numbers. Lower is always better.
//!
//! Nothing here keeps state between calls, so a steerer that was killed gives the same answers once it is rebuilt.
//! Sums have a fixed order and functions come from `libm`, so every platform gives the same answers too.

mod candidates;
mod checks;
mod cholesky;
mod gaussian_process;
mod kernel;
mod observations;
mod problem;
mod prune;
mod random;
mod scores;
mod suggest;
mod trial;

pub use checks::{Checks, Pace};
pub use problem::{Dimension, Problem};
pub use prune::to_prune;
pub use random::Random;
pub use suggest::{Suggestion, suggest};
pub use trial::{Outcome, Trial};
