//! A container's `.records` file: the runner's records, between the marks of `templates/slurm/job.sh`.

use std::collections::HashMap;

use crate::model::run::GpuTime;
use crate::model::run::record::{Event, Record, Records};

const MARK: &str = "#sweep-job/1 ";

#[derive(Default)]
pub struct Journal {
    /// How often the runner has been started. Slurm starts a job again after a preemption, for one.
    pub starts: u32,
    /// Why the latest start has ended, if it has: `done`, `stopped`, `preempted`, `continued`, `limit` or `not-requeued`.
    pub cause: Option<String>,
    pub exit_code: Option<i32>,
    /// The endings that a later start does not undo.
    finals: Records,
    latest: Records,
    /// By run, what the starts before the latest had got to, and the GPU time that they took.
    interrupted: HashMap<usize, (u32, GpuTime)>,
}

/// `sweep_recall_earlier_starts` has the same list.
fn is_final(event: Event) -> bool {
    matches!(event, Event::Succeeded | Event::Failed | Event::Timeout | Event::Cancelled)
}

impl Journal {
    /// A last line without its newline is still being written.
    pub fn parse(text: &str) -> Self {
        let (mut journal, mut unfinished) = (Self::default(), Vec::<Record>::new());
        for line in text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')) {
            // A mark may follow a record that was cut off when its node failed.
            match line.rsplit_once(MARK).and_then(|(_, mark)| mark.split_once(' ')) {
                Some(("started", _)) => journal.start_again(std::mem::take(&mut unfinished)),
                Some((exit, cause)) => {
                    journal.exit_code = exit.strip_prefix("exit=").and_then(|code| code.parse().ok());
                    journal.cause = Some(cause.to_owned());
                }
                None => {
                    for record in Record::all_in(line.as_bytes()) {
                        if is_final(record.event) {
                            journal.finals.add(record);
                        } else {
                            unfinished.push(record.clone());
                            journal.latest.add(record);
                        }
                    }
                }
            }
        }
        journal
    }

    fn start_again(&mut self, unfinished: Vec<Record>) {
        for record in unfinished {
            let (attempts, gpu_time) = self.interrupted.entry(record.run).or_default();
            (*attempts, *gpu_time) = (record.attempt.max(*attempts), *gpu_time + record.usage.gpu_time);
        }
        (self.starts, self.cause, self.exit_code, self.latest) = (self.starts + 1, None, None, Records::default());
    }

    pub fn record(&self, run: usize) -> Option<&Record> {
        self.finals.get(run).or(self.latest.get(run))
    }

    /// Returns the attempts and the GPU time that earlier starts have spent on the run.
    pub fn before_latest_start(&self, run: usize) -> (u32, GpuTime) {
        self.interrupted.get(&run).copied().unwrap_or_default()
    }
}

/// Returns the record of each worker's attempt with this number, given the text of its own file.
pub fn of_attempt(text: &str, attempt: u32) -> Option<Record> {
    let lines = text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
    // One that has not started the run still has the number of the attempt before.
    let is_wanted = |record: &Record| record.attempt + u32::from(record.started.is_none()) == attempt;
    lines.filter_map(|line| Record::parse(line.as_bytes())).rfind(is_wanted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_start_keeps_the_endings_and_forgets_that_runs_were_stopped() {
        let journal = Journal::parse(
            "#sweep-job/1 started 7_0 a\n#sweep/1 run=0 failed exit=1 try=1 at=5+1\n\
             #sweep/1 run=1 stopped exit=143 try=1 at=5+1 gpu_ms=10/20\n#sweep-job/1 exit=143 continued\n\
             #sweep/1 run=2 succeeded exit=0 try=1 at=5+1 metrics a=0.#sweep-job/1 started 7_0 b\n\
             #sweep/1 run=1 running exit=- try=2 at=9+0\n#sweep/1 run=1 succeeded exit=0 try=2 at=9+1",
        );
        let events = [0, 1, 2].map(|run| journal.record(run).map(|record| record.event));
        assert_eq!(events, [Some(Event::Failed), Some(Event::Running), None]);
        assert_eq!((journal.starts, &journal.cause), (2, &None));
        assert_eq!(journal.before_latest_start(1), (1, GpuTime { used: 10, held: 20 }));
    }
}
