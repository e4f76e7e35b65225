//! Reads one container's log.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::pieces::Pieces;
use super::tail::Tail;
use crate::model::error::Result;
use crate::model::run::Header;
use crate::model::run::record::{Line, Record};
use crate::targets::target::{LogRequest, Target};

pub enum LogItem<'a> {
    /// A whole line, with the index of its run unless it is the container's own.
    Line(Option<usize>, &'a [u8]),
    /// A value from one of the files of the run with this index.
    Measured(usize, &'a [u8]),
    /// A record of the runner, about any of the container's runs.
    Record(Record),
}

pub(super) type OnItem<'a> = dyn FnMut(LogItem<'_>) -> Result<()> + 'a;

/// Takes a whole line, with the index of its run unless it is the container's own. Several threads may call it.
pub type OnLine<'a> = dyn Fn(Option<usize>, &[u8]) -> Result<()> + Sync + 'a;

#[derive(Clone)]
pub struct LogReader {
    target: Arc<dyn Target>,
    launch_id: String,
    sweep: String,
    /// Of the lines that are there at first, only this many of each run's last are read.
    pub tail: Option<usize>,
    /// See `LogRequest`.
    pub last_lines: Option<usize>,
    /// Whether an attempt may go on from where the one before has ended.
    pub runs_resume: bool,
}

impl LogReader {
    pub fn new(target: Arc<dyn Target>, header: &Header) -> Self {
        Self {
            target,
            launch_id: header.id.clone(),
            sweep: header.sweep.clone(),
            tail: None,
            last_lines: None,
            runs_resume: header.output,
        }
    }

    /// Reads the lines of the runs that are wanted. Returns how many lines the whole log had, or `None` if it is gone.
    /// With `follow_until`, reading goes on until the container ends or until that is set.
    pub fn read(
        &self,
        container_id: &str,
        is_wanted: &dyn Fn(usize) -> bool,
        follow_until: Option<&AtomicBool>,
        on_item: &mut OnItem<'_>,
    ) -> Result<Option<usize>> {
        let Some(mut tail) = self.tail.map(Tail::new) else {
            return self.read_from(0, container_id, is_wanted, follow_until, on_item);
        };
        let length = self.read_from(0, container_id, is_wanted, None, &mut |item| match item {
            LogItem::Line(run, text) => tail.add(run, text),
            record => on_item(record),
        })?;
        tail.replay(&mut |run, text| on_item(LogItem::Line(run, text)))?;
        if follow_until.is_some() {
            self.read_from(length.unwrap_or(0), container_id, is_wanted, follow_until, on_item)?;
        }
        Ok(length)
    }

    fn read_from(
        &self,
        first_line: usize,
        container_id: &str,
        is_wanted: &dyn Fn(usize) -> bool,
        follow_until: Option<&AtomicBool>,
        on_item: &mut OnItem<'_>,
    ) -> Result<Option<usize>> {
        let (mut pieces, mut length) = (Pieces::default(), 0);
        let request =
            LogRequest { launch_id: &self.launch_id, container_id, follow_until, last_lines: self.last_lines };
        let was_there = self.target.logs(&request, &mut |line| {
            length += 1;
            if length <= first_line {
                return Ok(());
            }
            pass_on(Line::parse(&self.sweep, line), is_wanted, &mut pieces, on_item)
        })?;
        pieces.finish(&mut |run, text| on_item(LogItem::Line(Some(run), text)))?;
        Ok(was_there.then_some(length))
    }

    /// Like `read`, without the records. Returns whether the log was still there.
    pub(super) fn read_lines(
        &self,
        container_id: &str,
        runs: &HashSet<usize>,
        follow_until: Option<&AtomicBool>,
        on_line: &OnLine<'_>,
    ) -> Result<bool> {
        let length = self.read(container_id, &|run| runs.contains(&run), follow_until, &mut |item| match item {
            LogItem::Line(run, text) => on_line(run, text),
            LogItem::Record(_) | LogItem::Measured(..) => Ok(()),
        })?;
        Ok(length.is_some())
    }
}

/// Hands on what one line of a log holds. The start of a long line waits in `pieces`.
pub(super) fn pass_on(
    line: Line<'_>,
    is_wanted: &dyn Fn(usize) -> bool,
    pieces: &mut Pieces,
    on_item: &mut OnItem<'_>,
) -> Result<()> {
    match line {
        Line::Record(record) => on_item(LogItem::Record(record)),
        Line::Group(records) => records.into_iter().try_for_each(|record| on_item(LogItem::Record(record))),
        Line::Shared(text) => on_item(LogItem::Line(None, text)),
        Line::Output { run, text, continues } if is_wanted(run) => {
            pieces.add(run, text, continues, &mut |run, text| on_item(LogItem::Line(Some(run), text)))
        }
        Line::Measured { run, text } if is_wanted(run) => on_item(LogItem::Measured(run, text)),
        Line::Output { .. } | Line::Measured { .. } => Ok(()),
    }
}
