//! From what the user typed to a launch, where it is, and the runs in it.

mod address;
mod candidate;
mod choice;
mod launch;
mod lookup;
mod run;
mod search;

pub use address::PartialAddress;
pub use choice::{LAST, Purpose};
pub use launch::Launch;
pub use lookup::{find_launch, remembered_launch, sweep_files_here};
pub use run::{find_run, find_run_among};
pub use search::targets_to_search;
