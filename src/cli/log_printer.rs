//! Prints the lines of runs' logs.

use std::io::{self, IsTerminal, Write};

use super::ui;
use crate::model::error::Result;
use crate::model::run::run_name;

#[derive(Clone, Copy)]
pub struct LogPrinter {
    /// Whether each line starts with its run's name.
    pub names_runs: bool,
    pub to_stderr: bool,
}

impl LogPrinter {
    /// For commands whose stdout is the launch id alone.
    pub const BESIDE_PROGRESS: Self = Self { names_runs: true, to_stderr: true };

    /// `run` is `None` for a line of the container itself.
    pub fn print(self, sweep: &str, run: Option<usize>, text: &[u8]) -> Result<()> {
        // One run's own lines are all that goes to stdout, so that they can be piped into a parser.
        let to_stderr = self.to_stderr || (run.is_none() && !self.names_runs);
        let mut line = match run {
            Some(run) if self.names_runs => format!("[{}] ", run_name(sweep, run)).into_bytes(),
            _ => Vec::new(),
        };
        line.extend_from_slice(text);
        let is_on_terminal = if to_stderr { io::stderr().is_terminal() } else { io::stdout().is_terminal() };
        if is_on_terminal {
            line = ui::printable_log(&line).into_bytes();
        }
        line.push(b'\n');
        if !to_stderr {
            return ui::print(line);
        }
        _ = io::stderr().write_all(&line);
        Ok(())
    }
}
