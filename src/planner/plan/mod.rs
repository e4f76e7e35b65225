//! A sweep and the runs to do in; the plan out: containers, devices, and each run's command line.

mod batch;
mod invocation;
mod parallel;
mod placed;
mod planning;
mod schema;
pub mod select;
mod totals;
mod varying;

pub use batch::Batch;
pub use invocation::{Invoker, is_shared};
pub use parallel::side_by_side;
pub use placed::{Container, Placed, Plan};
