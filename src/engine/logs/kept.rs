//! Reads the logs that are kept in run folders. `templates/runner/folder.sh` writes them.
//!
//! Such a log has the attempts of every launch that has used the folder. Each begins with a line that names its
//! launch and with its record, and ends with a line that says so, unless the rest of it was lost.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::pieces::Pieces;
use super::reader::{LogItem, OnItem, OnLine, pass_on};
use super::tail::Tail;
use crate::model::error::{Diagnostic, Result};
use crate::model::run::record::Line;
use crate::model::run::{Header, RunStatus};
use crate::targets::folder_reader::{FolderReader, Kind};

/// The runner writes no line that is nearly as long.
const LONGEST_LINE: usize = 64 << 10;

/// How much a folder has of a run's last attempt.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kept {
    Whole,
    Cut,
}

pub struct KeptLogs<'a> {
    pub header: &'a Header,
    pub runs: &'a [&'a RunStatus],
    pub worker: usize,
}

impl KeptLogs<'_> {
    /// Hands on the lines and records of each run's latest batch, as its container's log would have them, with the
    /// run's index. Returns what was found, by that index.
    pub fn read(
        &self,
        reader: &mut FolderReader<'_>,
        on_item: &mut dyn FnMut(usize, LogItem<'_>) -> Result<()>,
    ) -> Result<HashMap<usize, Kept>> {
        let (run_dirs, mut found) = (Path::new(self.header.run_dirs.as_deref().unwrap_or_default()), HashMap::new());
        let usual = self.runs.iter().map(|run| (*run, run_dirs.join(run.member.id.to_string()))).collect_vec();
        self.read_folders(reader, &usual, &mut found, on_item)?;

        // A later launch may have moved a folder aside.
        let missing = self.runs.iter().filter(|run| !found.contains_key(&run.member.index));
        let missing: HashMap<String, &RunStatus> = missing.map(|run| (run.member.id.to_string(), *run)).collect();
        if !missing.is_empty() {
            let entries = reader.list(&[run_dirs.into()], Some(1))?.into_iter().flat_map(|listing| listing.entries);
            let moved = entries.filter_map(|entry| {
                let (id, _) = entry.path.to_str()?.split_once(".before-")?;
                Some((*missing.get(id)?, run_dirs.join(&entry.path)))
            });
            self.read_folders(reader, &moved.collect_vec(), &mut found, on_item)?;
        }
        Ok(found)
    }

    /// Like `read`, with only the lines, or only each run's last `tail`.
    pub fn read_lines(
        &self,
        reader: &mut FolderReader<'_>,
        tail: Option<usize>,
        on_line: &OnLine<'_>,
    ) -> Result<HashMap<usize, Kept>> {
        let mut tail = tail.map(Tail::new);
        let found = self.read(reader, &mut |_, item| match (item, &mut tail) {
            (LogItem::Line(run, text), Some(tail)) => tail.add(run, text),
            (LogItem::Line(run, text), None) => on_line(run, text),
            (LogItem::Record(_) | LogItem::Measured(..), _) => Ok(()),
        })?;
        tail.into_iter().try_for_each(|tail| tail.replay(&mut |run, text| on_line(run, text)))?;
        Ok(found)
    }

    fn read_folders(
        &self,
        reader: &mut FolderReader<'_>,
        folders: &[(&RunStatus, PathBuf)],
        found: &mut HashMap<usize, Kept>,
        on_item: &mut dyn FnMut(usize, LogItem<'_>) -> Result<()>,
    ) -> Result<()> {
        let name = match self.worker {
            0 => "sweep-run.log".to_owned(),
            worker => format!("sweep-run.worker-{worker}.log"),
        };
        let files = reader.stat(&folders.iter().map(|(_, folder)| folder.join(&name)).collect_vec())?;
        let (mut logs, files): (Vec<_>, Vec<_>) = (folders.iter().zip(files))
            .filter_map(|((run, _), file)| {
                Some((Log::new(self.header, run), file.filter(|file| file.kind == Kind::File)?))
            })
            .unzip();
        let failures = reader.read(&files, &mut |position, bytes| {
            let index = logs[position].run.member.index;
            logs[position].add(bytes, &mut |item| on_item(index, item))
        })?;
        for ((mut log, file), failure) in logs.into_iter().zip(&files).zip(failures) {
            if let Some(cause) = failure {
                return Err(Diagnostic::error(format!("cannot read {}: {cause}", file.path.display())).into());
            }
            let index = log.run.member.index;
            log.finish(&mut |item| on_item(index, item))?;
            found.extend(log.kept.map(|kept| (index, kept)));
        }
        Ok(())
    }
}

/// Where a log has come to.
#[derive(Clone, Copy, PartialEq)]
enum Position {
    /// In another launch's or batch's attempt, or between two.
    Outside,
    /// The attempt is of the launch, and its record will tell of which batch.
    BeforeRecord,
    Inside {
        attempt: u32,
    },
}

/// Picks one run's attempts from one file.
struct Log<'a> {
    header: &'a Header,
    run: &'a RunStatus,
    position: Position,
    kept: Option<Kept>,
    /// The line before, which counts once it is known that the next attempt has not merely put a newline after it.
    held: Vec<u8>,
    unfinished: Vec<u8>,
    pieces: Pieces,
}

impl<'a> Log<'a> {
    fn new(header: &'a Header, run: &'a RunStatus) -> Self {
        let (held, unfinished, pieces) = Default::default();
        Self { header, run, position: Position::Outside, kept: None, held, unfinished, pieces }
    }

    fn add(&mut self, bytes: &[u8], on_item: &mut OnItem<'_>) -> Result<()> {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            if self.unfinished.len() < LONGEST_LINE {
                self.unfinished.extend_from_slice(piece.strip_suffix(b"\n").unwrap_or(piece));
            }
            if !piece.ends_with(b"\n") {
                continue;
            }
            if !self.unfinished.starts_with(b"#sweep-log/1 launch=") {
                self.take_held_line(on_item)?;
            }
            self.held = std::mem::take(&mut self.unfinished);
        }
        Ok(())
    }

    /// A last line without its newline may end in the middle of a number, and so is dropped.
    fn finish(&mut self, on_item: &mut OnItem<'_>) -> Result<()> {
        self.take_held_line(on_item)?;
        std::mem::take(&mut self.pieces).finish(&mut |run, text| on_item(LogItem::Line(Some(run), text)))
    }

    fn take_held_line(&mut self, on_item: &mut OnItem<'_>) -> Result<()> {
        let (line, member) = (std::mem::take(&mut self.held), self.run.member);
        if let Some(mark) = line.strip_prefix(b"#sweep-log/1 ") {
            if mark == b"end" && self.position == (Position::Inside { attempt: self.run.attempts }) {
                self.kept = Some(Kept::Whole);
            }
            self.position = if self.names_the_launch(mark) { Position::BeforeRecord } else { Position::Outside };
            return Ok(());
        }
        let line = Line::parse(&self.header.sweep, &line);
        match (self.position, &line) {
            (Position::BeforeRecord, Line::Record(record)) if record.attempt > member.earlier_attempts => {
                (self.position, self.kept) = (Position::Inside { attempt: record.attempt }, Some(Kept::Cut));
            }
            (Position::BeforeRecord, _) => self.position = Position::Outside,
            _ => {}
        }
        match (self.position, line) {
            (Position::Outside, _) | (_, Line::Shared(_)) => Ok(()),
            (_, line) => pass_on(line, &|index| index == member.index, &mut self.pieces, on_item),
        }
    }

    /// The manifests of a dry run have 0 for their time, and then their Job's uid.
    fn names_the_launch(&self, mark: &[u8]) -> bool {
        let Header { id, created, .. } = self.header;
        mark == format!("launch={id}.{created}").as_bytes() || mark.starts_with(format!("launch={id}.0.").as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::run::Member;

    fn attempt(launch: &str, number: u32, lines: &str) -> String {
        format!("#sweep-log/1 launch={launch}\n#sweep/1 run=0 running exit=- try={number} at=5+0\n{lines}")
    }

    /// Reads the run's attempts 2 and 3, a byte at a time.
    fn read(attempts: &[String]) -> (String, Option<Kept>) {
        let header = Header { id: "a".into(), created: 7, sweep: "t".into(), ..Header::default() };
        let run =
            RunStatus { attempts: 3, ..RunStatus::queued(Member { earlier_attempts: 1, ..Member::default() }, 1) };
        let (mut log, mut lines) = (Log::new(&header, &run), Vec::new());
        let mut on_item = |item: LogItem<'_>| {
            if let LogItem::Line(_, text) = item {
                lines.push(String::from_utf8_lossy(text).into_owned());
            }
            Ok(())
        };
        attempts.join("\n").bytes().for_each(|byte| log.add(&[byte], &mut on_item).unwrap());
        log.finish(&mut on_item).unwrap();
        (lines.join(" "), log.kept)
    }

    #[test]
    fn only_whole_lines_of_the_launchs_batch_count() {
        let whole = |launch, number, text| attempt(launch, number, &format!("[t-000] {text}\n#sweep-log/1 end\n"));
        let torn = |number| attempt("a.7", number, "[t-000] before\n[t-000] loss=0.1");
        let others = [whole("a.71", 2, "namesake"), whole("a.7", 1, "earlier batch"), whole("b.7", 3, "other")];
        assert_eq!(read(&others), (String::new(), None));
        let all = [&others[..2], &[torn(2), whole("a.7", 3, "last")], &others[2..]].concat();
        assert_eq!(read(&all), ("before last".to_owned(), Some(Kept::Whole)));
        assert_eq!(read(&[whole("a.7", 2, "first"), torn(3)]), ("first before".to_owned(), Some(Kept::Cut)));
        assert_eq!(read(&[whole("a.0.uid", 2, "not the last")]), ("not the last".to_owned(), Some(Kept::Cut)));
    }
}
