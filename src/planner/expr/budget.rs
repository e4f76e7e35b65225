//! Limits the steps that expressions take over all the runs of a sweep.
//!
//! Each run has an equal share. What a run takes beyond that comes out of one small reserve, so a sweep that would take
//! hours is refused after a few runs, wherever its costly runs are. Steps are counted and no clock is read, so every
//! machine comes to the same result.

use std::cell::Cell;

use crate::model::error::{Diagnostic, grouped};

const ALL_SHARES: u64 = 1_000_000_000;
const LARGEST_SHARE: u64 = 1_000_000;
const RESERVE: u64 = 10_000_000;

thread_local! {
    /// The steps that this thread's current run may still take. Expressions are evaluated deep inside many stages, and
    /// this spares each of those from handing a budget down.
    static LEFT: Cell<u64> = const { Cell::new(u64::MAX) };
}

#[derive(Clone)]
pub struct StepBudget {
    share: u64,
    /// How much of the reserve is gone.
    overdrawn: u64,
}

/// While this lives, the thread's evaluations count toward one run.
pub struct Share<'a> {
    budget: &'a mut StepBudget,
    granted: u64,
    outer: u64,
}

impl StepBudget {
    pub fn for_runs(runs: usize) -> Self {
        Self { share: (ALL_SHARES / runs.max(1) as u64).min(LARGEST_SHARE), overdrawn: 0 }
    }

    /// Does work that belongs to the whole sweep, and counts it as one run.
    pub fn once<T>(work: impl FnOnce() -> T) -> T {
        let mut budget = Self::for_runs(1);
        let _share = budget.next_run();
        work()
    }

    pub fn next_run(&mut self) -> Share<'_> {
        let granted = self.share + RESERVE - self.overdrawn;
        Share { budget: self, granted, outer: LEFT.replace(granted) }
    }

    /// Returns whether copies of one budget, each used for some of the runs, have kept within it together.
    pub fn suffices_for<'a>(copies: impl Iterator<Item = &'a Self>) -> bool {
        copies.map(|copy| copy.overdrawn).sum::<u64>() < RESERVE
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        let taken = self.granted - LEFT.replace(self.outer);
        self.budget.overdrawn += taken.saturating_sub(self.budget.share);
    }
}

/// Charges the current run, if there is one. Fails once it has nothing left.
pub(super) fn spend(steps: u64) -> Result<(), Diagnostic> {
    LEFT.set(LEFT.get().saturating_sub(steps));
    if LEFT.get() > 0 {
        return Ok(());
    }
    let (all, largest) = (grouped(ALL_SHARES.into()), grouped(LARGEST_SHARE.into()));
    Err(Diagnostic::error("this sweep's expressions take too many steps in all")
        .hint(format!("its runs share {all} steps equally, with at most {largest} for each"))
        .hint("write a constant's value in `base`, or compute it in the program instead"))
}
