//! Reads containers' logs as the lines and records of chosen runs.

mod kept;
mod pieces;
mod reader;
mod runs;
mod tail;

pub use kept::{Kept, KeptLogs};
pub use reader::{LogItem, LogReader, OnLine};
pub use runs::{Unread, last_lines, read_runs, read_worker};
