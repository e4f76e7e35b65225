//! Turns containers' logs into the lines of chosen runs.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::AtomicBool;

use super::find::Found;
use super::tail::Tail;
use crate::cli::ui;
use crate::model::error::Result;
use crate::model::run::record::{Line, Record};
use crate::model::run::run_name;
use crate::targets::{LogRequest, Target};

#[derive(Clone)]
pub struct LogPrinter<'a> {
    pub target: &'a dyn Target,
    pub launch_id: &'a str,
    pub sweep: &'a str,
    /// Whether each line starts with its run's name.
    pub names_runs: bool,
    /// Only this many of each run's last lines, of those that are there at first.
    pub tail: Option<usize>,
    pub to_stderr: bool,
}

/// Takes a whole line, with its run unless it is the container's own.
pub type OnLine<'a> = dyn FnMut(Option<usize>, &[u8]) -> Result<()> + 'a;

/// A line that was too long for the log comes in pieces, with other runs' lines between them.
struct Joiner<'a> {
    runs: &'a HashSet<usize>,
    pending: BTreeMap<usize, Vec<u8>>,
}

impl Joiner<'_> {
    /// The length of a piece that may be followed by more, and how much of one line is held at most.
    const PIECE: usize = 3700;
    const HELD: usize = 16 << 20;

    fn add(&mut self, line: Line<'_>, whole: &mut OnLine<'_>) -> Result<()> {
        match line {
            Line::Output { run, text, continues } if self.runs.contains(&run) => {
                let mut held = self.pending.remove(&run);
                if let Some(earlier) = held.take_if(|_| !continues) {
                    whole(Some(run), &earlier)?;
                }
                let mut held = held.unwrap_or_default();
                held.extend_from_slice(text);
                if text.len() < Self::PIECE || held.len() > Self::HELD {
                    return whole(Some(run), &held);
                }
                self.pending.insert(run, held);
                Ok(())
            }
            Line::Shared(text) => whole(None, text),
            _ => Ok(()),
        }
    }

    fn finish(self, whole: &mut OnLine<'_>) -> Result<()> {
        self.pending.into_iter().try_for_each(|(run, text)| whole(Some(run), &text))
    }
}

impl<'a> LogPrinter<'a> {
    /// For commands whose stdout is the launch id alone.
    pub fn beside_progress(found: &'a Found<'_>, sweep: &'a str) -> Self {
        Self { target: &*found.target, launch_id: &found.id, sweep, names_runs: true, tail: None, to_stderr: true }
    }

    /// Prints the lines of `runs` from one container. Says whether its log was still there.
    pub fn print(
        &self,
        container_id: &str,
        runs: &HashSet<usize>,
        follow_until: Option<&AtomicBool>,
        on_record: &mut dyn FnMut(Record),
    ) -> Result<bool> {
        let write = &mut |run, text: &[u8]| self.write(run, text);
        let Some(mut tail) = self.tail.map(Tail::new) else {
            return Ok(self.read(container_id, runs, follow_until, 0, on_record, write)?.is_some());
        };
        let read = self.read(container_id, runs, None, 0, on_record, &mut |run, text| tail.add(run, text))?;
        tail.replay(write)?;
        if follow_until.is_some() {
            self.read(container_id, runs, follow_until, read.unwrap_or(0), on_record, write)?;
        }
        Ok(read.is_some())
    }

    /// Gives how many lines the container's log had, if it was there.
    pub fn read(
        &self,
        container_id: &str,
        runs: &HashSet<usize>,
        follow_until: Option<&AtomicBool>,
        skipped: usize,
        on_record: &mut dyn FnMut(Record),
        whole: &mut OnLine<'_>,
    ) -> Result<Option<usize>> {
        let (mut joiner, mut lines) = (Joiner { runs, pending: BTreeMap::new() }, 0);
        let was_there =
            self.target.logs(&LogRequest { launch_id: self.launch_id, container_id, follow_until }, &mut |line| {
                lines += 1;
                match Line::parse(self.sweep, line) {
                    _ if lines <= skipped => {}
                    Line::Record(record) => on_record(record),
                    line => joiner.add(line, whole)?,
                }
                Ok(())
            })?;
        joiner.finish(whole)?;
        Ok(was_there.then_some(lines))
    }

    pub fn write(&self, run: Option<usize>, text: &[u8]) -> Result<()> {
        // One run's own lines are all that goes to stdout, so that they can be piped into a parser.
        let to_stderr = self.to_stderr || (run.is_none() && !self.names_runs);
        let mut line = run
            .filter(|_| self.names_runs)
            .map(|run| format!("[{}] ", run_name(self.sweep, run)))
            .unwrap_or_default()
            .into_bytes();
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
