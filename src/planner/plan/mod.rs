//! Makes the plan for a sweep's runs: their containers, their devices, and each one's command line.

mod batch;
mod environment;
mod estimate;
mod invocation;
mod parallel;
mod placed;
mod placing;
mod planning;
mod schema;
mod select;
mod surroundings;
mod totals;
mod varying;

pub use batch::Batch;
pub use environment::{EnvironmentHashes, changed_settings, environment_hashes};
pub use estimate::Estimate;
pub use invocation::{Invoker, is_shared};
pub use parallel::in_parallel;
pub use placed::{Container, Placed, Plan};
pub use select::{meets_all, only};
pub use surroundings::{LiveContainer, Surroundings};
pub use totals::Totals;
