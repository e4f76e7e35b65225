//! Reads a sweep file. If that is a stage, this takes the results of the sweep before it, and so on up the chain.

mod parent_sweep;
mod read;
mod results;

pub use parent_sweep::ParentSweep;
pub use read::Stage;
pub use results::{locate_results_of_file, results_of_file};
