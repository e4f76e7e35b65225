//! What follows from what runs have used: the share of a node that would do for them.

use crate::model::run::{ReasonCode, RunStatus, State};
use crate::planner::pack::Fraction;
use crate::planner::spec::Resources;

/// Peaks are sampled, and the next run's may be higher.
const HEADROOM: f64 = 1.25;
/// Memory says nothing of how busy a run keeps its GPU, and more runs than this seldom gain from sharing one.
const MOST_ON_A_GPU: u64 = 8;
const MOST_ON_A_NODE: u64 = 64;

/// What one node has, as far as that is known.
#[derive(Clone, Copy)]
pub struct Node {
    pub gpus: u32,
    pub millicpus: Option<u64>,
    pub memory: Option<u64>,
}

impl Node {
    pub fn as_requested(resources: &Resources) -> Self {
        let (millicpus, memory) = (resources.cpu.map(|cpu| cpu.0), resources.memory.map(|bytes| bytes.0));
        Self { gpus: resources.gpu, millicpus, memory }
    }

    /// What was not requested is all that the `machine` has, if the runs are on this one.
    pub fn within(self, machine: Option<Self>) -> Self {
        let Some(machine) = machine else { return self };
        Self { millicpus: self.millicpus.or(machine.millicpus), memory: self.memory.or(machine.memory), ..self }
    }
}

/// A run with the share that it had, and the node that this is a share of.
pub struct Measured<'a> {
    pub run: &'a RunStatus,
    pub fraction: Fraction,
    pub node: Node,
}

/// Returns one `node_fraction` that every succeeded run would have fitted, with headroom.
///
/// There is none if a run has run out of memory, if one has several GPUs, which is the program's own choice, or if the
/// memory of none is known.
pub fn suggested_fraction<'a>(runs: impl Iterator<Item = Measured<'a>>) -> Option<Fraction> {
    let mut largest = None;
    for Measured { run, fraction, node } in runs {
        if run.reason_code() == Some(ReasonCode::OutOfMemory) || fraction * u64::from(node.gpus) > Fraction::from(1) {
            return None;
        }
        if run.state == State::Succeeded {
            largest = largest.max(fraction_for(run, node));
        }
    }
    largest
}

/// Returns the share that this run would have fitted, with headroom.
pub fn fraction_for(run: &RunStatus, node: Node) -> Option<Fraction> {
    let part = |used: Option<f64>, whole: Option<u64>| Some(used? / whole.filter(|whole| *whole > 0)? as f64);
    let seconds = run.ended.zip(run.started).map(|(ended, started)| (ended - started).max(1) as f64);
    let millicpus = run.usage.cpu_seconds().zip(seconds).map(|(busy, seconds)| 1000.0 * busy / seconds);
    let of_memory = part(run.usage.peak_memory().map(|bytes| bytes as f64), node.memory);
    // An average needs no headroom: a run that is short of cores only slows down.
    let of_cores = part(millicpus, node.millicpus).unwrap_or(0.0);
    let fits = |part: f64| ((1.0 / part) as u64).max(1);
    if node.gpus == 0 {
        return Some(Fraction::new(1, fits(of_cores.max(of_memory? * HEADROOM)).min(MOST_ON_A_NODE)));
    }
    let gpus = u64::from(node.gpus);
    let of_host = of_cores.max(of_memory.unwrap_or(0.0) * HEADROOM) * gpus as f64;
    let on_each_gpu = fits(of_host.max(run.usage.devices_filled()? * HEADROOM)).min(MOST_ON_A_GPU);
    Some(Fraction::new(1, on_each_gpu * gpus))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::run::record::Record;
    use crate::model::run::{Member, RunId};

    fn suggestion(gpus: u32, endings: &[&str]) -> Option<String> {
        let member =
            Member { index: 0, id: RunId([0; 6]), environment_hash: 0, earlier_attempts: 0, reset_output_dir: false };
        let run = |ending: &&str| {
            let (state, usage) = ending.split_once(' ').unwrap();
            let record = Record::parse(format!("#sweep/1 run=0 {state} exit=0 try=1 at=9+100 {usage}").as_bytes());
            RunStatus::queued(member, 0).with_record(&record.unwrap())
        };
        let runs: Vec<_> = endings.iter().map(run).collect();
        let (node, fraction) = (Node { gpus, millicpus: Some(16_000), memory: Some(100 << 20) }, Fraction::new(1, 2));
        suggested_fraction(runs.iter().map(|run| Measured { run, fraction, node })).map(|found| found.to_string())
    }

    #[test]
    fn the_scarcest_resource_of_the_largest_run_decides() {
        for (gpus, endings, expected) in [
            (1, &["succeeded gpu=10/80", "succeeded gpu=20/80", "failed gpu=80/80"][..], "1/3"),
            (2, &["succeeded gpu=20/80"], "1/6"),
            (2, &["succeeded gpu=79/80"], "1/2"),
            (1, &["succeeded gpu=1/80"], "1/8"),
            (1, &["succeeded memory=35000 gpu=1/80"], "1/2"),
            (1, &["succeeded cpu=40000 gpu=1/80"], "1/4"),
            (0, &["succeeded cpu=10000 memory=1000"], "1/16"),
            (0, &["succeeded cpu=0 memory=99000"], "1"),
        ] {
            assert_eq!(suggestion(gpus, endings).as_deref(), Some(expected), "{endings:?}");
        }
    }

    #[test]
    fn nothing_is_suggested_from_what_is_not_known() {
        assert_eq!(suggestion(1, &["succeeded cpu=1 memory=1"]), None);
        assert_eq!(suggestion(0, &["succeeded cpu=1"]), None);
        assert_eq!(suggestion(4, &["succeeded gpu=1/80"]), None);
        assert_eq!(suggestion(1, &["failed gpu=1/80"]), None);
    }
}
