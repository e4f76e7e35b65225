//! Reads containers' logs as the lines and records of chosen runs.

mod pieces;
mod reader;
mod runs;
mod tail;

pub use reader::{LogItem, LogReader};
pub use runs::{Unread, last_lines, read_runs, read_worker};
