//! The listing of `squeue`, as `templates/slurm/look.sh` asks for it.

use std::collections::HashMap;

/// Any other state means that the job is alive, also one that a later Slurm adds.
const FINAL_STATES: [&str; 9] =
    ["COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "OUT_OF_MEMORY", "NODE_FAIL", "PREEMPTED", "BOOT_FAIL", "DEADLINE"];

/// One task of an array, or several that have not started.
#[derive(Clone, Debug, PartialEq)]
pub struct Task {
    pub state: String,
    pub exit_code: i32,
    /// The signal that has killed its script, or 0.
    pub signal: i32,
    /// Seconds since 1970.
    pub end: Option<i64>,
    pub reason: String,
}

impl Task {
    pub fn has_ended(&self) -> bool {
        FINAL_STATES.contains(&self.state.as_str())
    }
}

/// The first task, the last, and the step between them.
type Range = (usize, usize, usize);

#[derive(Default)]
struct Tasks<'a> {
    single: HashMap<usize, &'a str>,
    ranges: Vec<(Range, &'a str)>,
}

/// The rest of each line, by the job's name and its array's id. An id may have been used before, so both must match.
pub struct Queue<'a>(HashMap<(&'a str, &'a str), Tasks<'a>>);

impl<'a> Queue<'a> {
    pub fn parse(listing: &'a str) -> Self {
        let mut arrays = HashMap::<_, Tasks<'a>>::new();
        for line in listing.lines() {
            let [name, job, tasks, rest] = line.splitn(4, '|').collect::<Vec<_>>()[..] else { continue };
            let array = arrays.entry((name.trim(), job.trim())).or_default();
            let tasks = tasks.split('%').next().unwrap_or_default().trim();
            match tasks.parse() {
                Ok(task) => _ = array.single.insert(task, rest),
                Err(_) => array.ranges.extend(tasks.split(',').filter_map(parse_range).map(|range| (range, rest))),
            }
        }
        Self(arrays)
    }

    pub fn task(&self, name: &str, job: &str, task: usize) -> Option<Task> {
        let array = self.0.get(&(name, job))?;
        let has_it = |((first, last, step), _): &&(Range, _)| {
            (*first..=*last).contains(&task) && (task - first).is_multiple_of(*step)
        };
        let line = array.single.get(&task).or_else(|| Some(&array.ranges.iter().find(has_it)?.1))?;
        let mut fields = line.splitn(4, '|').map(str::trim);
        let mut next = || fields.next().unwrap_or_default();
        let (state, (exit_code, signal)) = (next().to_owned(), parse_exit(next()));
        Some(Task { state, exit_code, signal, end: next().parse().ok(), reason: next().to_owned() })
    }
}

fn parse_range(text: &str) -> Option<Range> {
    let (bounds, step) = text.split_once(':').unwrap_or((text, "1"));
    let (first, last) = bounds.split_once('-').unwrap_or((bounds, bounds));
    Some((first.parse().ok()?, last.parse().ok()?, step.parse().ok()?))
}

/// Newer versions print `CODE:SIGNAL`, and older ones the status of wait(2).
fn parse_exit(text: &str) -> (i32, i32) {
    let number = |text: &str| text.parse::<i32>().unwrap_or(0);
    match text.split_once(':') {
        Some((code, signal)) => (number(code), number(signal)),
        None => (number(text) >> 8 & 0xff, number(text) & 0x7f),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_may_have_gaps_steps_and_a_throttle() {
        let queue = Queue::parse(
            "CLUSTER: x\na.1|7|0-4,6,10-20:5%2|PENDING|0:0|N/A|JobArrayTaskLimit\na.1|7|5|RUNNING|0:0|9|None\n",
        );
        let there: Vec<_> = (0..25).filter(|&task| queue.task("a.1", "7", task).is_some()).collect();
        assert_eq!(there, [0, 1, 2, 3, 4, 5, 6, 10, 15, 20]);
        assert_eq!(queue.task("a.1", "7", 5).unwrap().state, "RUNNING");
        assert_eq!(queue.task("other.2", "7", 5), None);
    }

    #[test]
    fn both_forms_of_the_exit_code_are_read_and_an_unknown_state_is_alive() {
        assert_eq!(["67:0", "17152", "0:9", "9"].map(parse_exit), [(67, 0), (67, 0), (0, 9), (0, 9)]);
        let task = Queue::parse("a|1|0|CONFIGURING|0:0|N/A|a|b").task("a", "1", 0).unwrap();
        assert_eq!((task.has_ended(), &*task.reason), (false, "a|b"));
    }
}
