//! The runner's line format, version 1, and its exit codes.
//!
//! A run's own output is `[NAME] text`, continued by `[NAME]+ text` if it was too long for one line.
//! A record is `#sweep/1 run=3 failed exit=7 try=1 at=START+SECONDS`, perhaps followed by the word `metrics`
//! and their values. Since every line of a run gets the prefix, no run can print a record.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use super::obstacle::Obstacle;
pub use super::runner_metrics::{RunnerMetrics, Summary};

/// These exit codes mean that the runner ended by itself, and not all runs succeeded.
pub const FAILURE_CODES: RangeInclusive<i32> = 65..=96;

/// Returns whether the run at `position` in its container succeeded, if the runner's exit code tells.
pub fn succeeded_by_exit_code(code: i32, position: usize) -> Option<bool> {
    match code {
        0 => Some(true),
        65..=95 if position < 5 => Some((code - 64) >> position & 1 == 0),
        _ => None,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The code is being unpacked, or `setup` is running.
    Starting,
    Running,
    Succeeded,
    Failed,
    Timeout,
    Cancelled,
    /// The container was told to stop.
    Stopped,
    /// The code, `setup` or the run's folder failed.
    Unprepared(Option<Obstacle>),
    /// The process that watched over the run was killed.
    Lost,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub run: usize,
    pub event: Event,
    pub exit_code: Option<i32>,
    pub attempt: u32,
    pub started: Option<i64>,
    pub seconds: i64,
    /// The values are final if the attempt has ended, and otherwise they are those so far.
    pub metrics: RunnerMetrics,
}

impl Record {
    pub fn parse(line: &[u8]) -> Option<Self> {
        let line = str::from_utf8(line.strip_prefix(b"#sweep/1 run=")?).ok()?;
        let (line, metrics) = line.split_once(" metrics ").unwrap_or((line, ""));
        let (mut fields, metrics) = (line.split(' '), RunnerMetrics(metrics.to_owned()));
        let run = fields.next()?.parse().ok()?;
        let word = fields.next()?;
        let (word, detail) = word.split_once(':').unwrap_or((word, ""));
        let event = match word {
            "starting" => Event::Starting,
            "running" => Event::Running,
            "succeeded" => Event::Succeeded,
            "failed" => Event::Failed,
            "timeout" => Event::Timeout,
            "cancelled" => Event::Cancelled,
            "stopped" => Event::Stopped,
            "unprepared" => Event::Unprepared(Obstacle::from_word(detail)),
            "lost" => Event::Lost,
            _ => return None,
        };
        let exit_code = fields.next()?.strip_prefix("exit=")?.parse().ok();
        let attempt = fields.next()?.strip_prefix("try=")?.parse().ok()?;
        let (started, seconds) = fields.next()?.strip_prefix("at=")?.split_once('+')?;
        let started = Some(started.parse().ok()?).filter(|started| *started > 0);
        Some(Self { run, event, exit_code, attempt, started, seconds: seconds.parse().ok()?, metrics })
    }

    /// Returns a key that is greater for a newer record. The order in the log does not tell, since a repeat can be
    /// printed after the record that outdates it.
    pub fn rank(&self) -> (bool, u32) {
        (self.has_ended(), self.attempt)
    }

    pub fn has_ended(&self) -> bool {
        !matches!(self.event, Event::Starting | Event::Running)
    }
}

/// The latest record of each run of one container.
#[derive(Clone, Debug, Default)]
pub struct Records(HashMap<usize, Record>);

impl Records {
    pub fn read(&mut self, text: &[u8]) {
        text.split(|&byte| byte == b'\n').filter_map(Record::parse).for_each(|record| self.add(record));
    }

    pub fn add(&mut self, mut record: Record) {
        match self.0.get(&record.run) {
            Some(kept) if record.rank() < kept.rank() => return,
            Some(kept) if record.rank() == kept.rank() => record.metrics = record.metrics.or_fuller(&kept.metrics),
            _ => {}
        }
        self.0.insert(record.run, record);
    }

    pub fn get(&self, run: usize) -> Option<&Record> {
        self.0.get(&run)
    }
}

#[derive(Debug, PartialEq)]
pub enum Line<'a> {
    Output {
        run: usize,
        text: &'a [u8],
        continues: bool,
    },
    Record(Record),
    /// A line from `setup` or from the container itself, which concerns all of the container's runs.
    Shared(&'a [u8]),
}

impl<'a> Line<'a> {
    pub fn parse(sweep: &str, line: &'a [u8]) -> Self {
        let output = || {
            let rest = line.strip_prefix(b"[")?.strip_prefix(sweep.as_bytes())?.strip_prefix(b"-")?;
            let (index, rest) = rest.split_at(rest.iter().position(|&byte| byte == b']')?);
            let continued = rest.strip_prefix(b"]+ ");
            let text = continued.or(rest.strip_prefix(b"] "))?;
            Some(Self::Output { run: str::from_utf8(index).ok()?.parse().ok()?, text, continues: continued.is_some() })
        };
        Record::parse(line).map(Self::Record).or_else(output).unwrap_or(Self::Shared(line))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SUCCESS: &str = "#sweep/1 run=3 succeeded exit=0 try=2 at=1700000000+35";

    #[test]
    fn a_run_cannot_print_a_record() {
        let forged = format!("[a]b-003] {SUCCESS}");
        let expected = Line::Output { run: 3, text: SUCCESS.as_bytes(), continues: false };
        assert_eq!(Line::parse("a]b", forged.as_bytes()), expected);
    }

    #[test]
    fn a_late_repeat_does_not_undo_an_ending() {
        let mut records = Records::default();
        records.read(format!("{SUCCESS}\n#sweep/1 run=3 running exit=- try=2 at=1700000000+0\n").as_bytes());
        let expected = Record {
            run: 3,
            event: Event::Succeeded,
            exit_code: Some(0),
            attempt: 2,
            started: Some(1_700_000_000),
            seconds: 35,
            metrics: RunnerMetrics::default(),
        };
        assert_eq!(records.get(3), Some(&expected));
    }

    #[test]
    fn a_record_that_had_no_room_for_all_metrics_does_not_undo_one_that_had() {
        let mut records = Records::default();
        records.read(format!("{SUCCESS} metrics a=1 val+b=nan,2,3 c=\n{SUCCESS} metrics a=1\n{SUCCESS}\n").as_bytes());
        let metrics = &records.get(3).unwrap().metrics;
        let b = metrics.get("val b").unwrap().unwrap();
        assert!(b.last.is_nan() && (b.min, b.max) == (2.0, 3.0));
        assert!(matches!((metrics.get("c"), metrics.get("b")), (Some(None), None)));
    }

    #[test]
    fn the_exit_code_names_the_runs_that_failed() {
        let told: Vec<_> = (0..3).map(|position| succeeded_by_exit_code(64 + 0b010, position)).collect();
        assert_eq!(told, [Some(true), Some(false), Some(true)]);
        assert_eq!(succeeded_by_exit_code(96, 0), None);
        assert_eq!(succeeded_by_exit_code(137, 0), None);
    }
}
