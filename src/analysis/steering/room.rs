//! Which runs could start at once. It chooses containers as the plan of a batch will.

use std::collections::{HashMap, HashSet};

use super::known_run::KnownRun;
use crate::planner::expand::Run;
use crate::planner::pack::{Fraction, LONGEST_QUEUE, Need};
use crate::planner::plan::LiveContainer;
use crate::planner::spec::Spec;

/// Without `max_parallel`, a search keeps about this many runs going. More at once would learn less from each other.
pub const USUAL_RUNS: u64 = 8;

/// A container that can get runs: a live one, or one that the next batch will make.
struct Open {
    variant: usize,
    load: u128,
    runs: Vec<usize>,
}

pub struct Room<'s> {
    spec: &'s Spec,
    open: Vec<Open>,
    /// How many containers are at work that cannot be handed runs.
    pub closed: usize,
    /// It is `None` if neither the sweep nor a quota gives one.
    pub limit: Option<usize>,
}

impl<'s> Room<'s> {
    pub fn new(spec: &'s Spec, runs: &[KnownRun], live: &[LiveContainer], limit: Option<usize>) -> Self {
        let mut room = Self { spec, open: Vec::new(), closed: 0, limit };
        for LiveContainer { shares, runs, .. } in live {
            let load = shares.iter().map(|share| room.size(0, *share)).sum();
            room.open.push(Open { variant: 0, load, runs: runs.clone() });
        }
        let in_open: HashSet<usize> = live.iter().flat_map(|live| live.runs.iter().copied()).collect();
        let mut loads = HashMap::new();
        for KnownRun { run, status, elsewhere, .. } in runs.iter().filter(|run| run.is_in_flight()) {
            if elsewhere.is_some() || !in_open.contains(&run.index) {
                let share = room.size(run.variant, run.fraction) as f64 / room.size(run.variant, 1.into()) as f64;
                let batch = status.container_id.is_none().then_some(status.batch);
                *loads.entry((elsewhere, &status.container_id, batch)).or_insert(0.0) += share;
            }
        }
        // Until its containers have names, a batch is taken to have as many as its runs fill.
        let containers = |((_, name, _), load): ((_, &Option<String>, _), f64)| {
            if name.is_some() { 1 } else { (load - 1e-6).ceil() as usize }
        };
        room.closed = loads.into_iter().map(containers).sum();
        room
    }

    fn size(&self, variant: usize, share: Fraction) -> u128 {
        Need::new(share, self.spec.variants[variant].shape.resources.gpu).size()
    }

    fn busy(&self) -> usize {
        self.closed + self.open.iter().filter(|open| open.load > 0).count()
    }

    /// Whether not even the smallest run would fit, so that choosing one would be wasted.
    pub fn is_full(&self) -> bool {
        // Thirds are rounded down, which leaves a sliver.
        let has_space = |open: &Open| {
            open.load > 0
                && open.load + self.size(open.variant, Fraction::new(1, 1000)) <= self.size(open.variant, 1.into())
        };
        self.busy() >= self.limit.unwrap_or(usize::MAX) && !self.open.iter().any(has_space)
    }

    /// Sets room aside for the run, if there is any. A container never gets the same run twice.
    pub fn take(&mut self, run: &Run) -> bool {
        let (size, whole) = (self.size(run.variant, run.fraction), self.size(run.variant, 1.into()));
        let usual =
            self.spec.steering.draws_on_demand().then(|| (run.fraction * USUAL_RUNS).ceil().to_integer() as usize);
        let may_open_one = self.limit.or(usual).is_none_or(|limit| self.busy() < limit);
        let variants = &self.spec.variants;
        let fits = |open: &&mut Open| {
            let is_alike = variants[open.variant].shape == variants[run.variant].shape;
            let takes_it = is_alike && open.runs.len() < LONGEST_QUEUE && !open.runs.contains(&run.index);
            takes_it && open.load + size <= whole && (open.load > 0 || may_open_one)
        };
        match self.open.iter_mut().filter(fits).max_by_key(|open| open.load) {
            Some(open) => {
                open.load += size;
                open.runs.push(run.index);
            }
            None if may_open_one => self.open.push(Open { variant: run.variant, load: size, runs: vec![run.index] }),
            None => return false,
        }
        true
    }
}
