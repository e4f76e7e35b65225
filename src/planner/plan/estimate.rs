//! How long a plan takes and what it holds, if every run has a `duration`, and what fewer containers would change.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::placed::Plan;

/// Trying other limits means dealing all runs again, which `plan` should not wait for in a huge sweep.
const MOST_RUNS_TO_COMPARE: usize = 20_000;

/// It leaves out the time that a container takes to be scheduled and to start.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub max_parallel: usize,
    pub seconds: u64,
    /// GPU-hours, or container-hours if there are no GPUs.
    pub hours: f64,
}

/// Each container starts, in order, as soon as fewer than `at_once` are running.
fn seconds_of_all(containers: impl Iterator<Item = u64>, at_once: usize) -> u64 {
    let mut ends = BinaryHeap::new();
    for seconds in containers {
        let start = if ends.len() < at_once { None } else { ends.pop() };
        ends.push(Reverse(start.map_or(0, |Reverse(end)| end) + seconds));
    }
    ends.into_iter().map(|Reverse(end)| end).max().unwrap_or(0)
}

impl Plan {
    pub fn containers_at_once(&self) -> usize {
        self.spec.containers_at_once().unwrap_or(usize::MAX).min(self.containers.len())
    }

    pub fn seconds(&self) -> Option<u64> {
        let each: Vec<u64> = self.containers.iter().map(|container| container.seconds).collect::<Option<_>>()?;
        Some(seconds_of_all(each.into_iter(), self.containers_at_once()))
    }

    /// Halves `max_parallel` again and again, and returns the limits that save 5% or more over the one before.
    pub fn cheaper_limits(&self) -> Vec<Estimate> {
        let totals = self.totals();
        let has_gpus = totals.gpus.counted().is_some();
        let hours = if has_gpus { totals.gpu_hours } else { totals.container_hours };
        let Some(mut to_beat) = hours.filter(|_| self.runs.len() <= MOST_RUNS_TO_COMPARE) else { return Vec::new() };
        let (groups, mut cheaper) = (self.groups(), Vec::new());
        let halves = std::iter::successors(Some(self.containers_at_once() / 2), |limit| Some(limit / 2));
        for max_parallel in halves.take_while(|limit| *limit >= groups.len()) {
            let (mut hours, mut lengths) = (0.0, Vec::new());
            for (group, containers) in groups.iter().zip(self.containers_of(&groups, Some(max_parallel))) {
                let resources = &self.variant_of(&self.runs[group.positions[0]]).shape.resources;
                let each = if has_gpus { f64::from(resources.gpu) * self.spec.part_of_each_gpu() } else { 1.0 };
                for seconds in containers.iter().filter_map(|(container, _)| container.seconds) {
                    hours += seconds as f64 / 3600.0 * each * f64::from(resources.workers());
                    lengths.push(seconds);
                }
            }
            if hours <= 0.95 * to_beat {
                cheaper.push(Estimate {
                    max_parallel,
                    seconds: seconds_of_all(lengths.into_iter(), max_parallel),
                    hours,
                });
                to_beat = hours;
            }
        }
        cheaper
    }
}
