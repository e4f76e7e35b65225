//! Asynchronous successive halving: which runs have fallen behind.

use super::checks::Checks;
use super::trial::{Outcome, Trial};

/// A run that has come this far is left to finish, since its result is worth more than the rest of its cost.
const ALMOST_FINISHED: f64 = 0.8;

/// Returns the positions of the running trials that should stop now. A trial is judged on its first value at or after
/// each check, and is judged again as others catch up.
pub fn to_prune(trials: &[Trial], checks: &Checks) -> Vec<usize> {
    let mut arrivals = vec![Vec::new(); checks.shares.len()];
    for trial in trials {
        for (arrivals, &share) in arrivals.iter_mut().zip(&checks.shares[..trial.reached(&checks.shares)]) {
            arrivals.extend(Arrival::of(trial, share));
        }
    }
    let should_stop = |trial: &Trial| {
        if trial.outcome != Outcome::Running {
            false
        } else if trial.is_broken() {
            has_diverged(trial, checks)
        } else {
            trial.progress() < ALMOST_FINISHED && is_behind(trial, &arrivals, checks)
        }
    };
    (0..trials.len()).filter(|&position| should_stop(&trials[position])).collect()
}

/// A trial at a check.
#[derive(Clone, Copy)]
struct Arrival {
    /// It is infinite for a trial that broke, even later on, so that such a trial shuts out no other.
    value: f64,
    is_modelled: bool,
    /// Whether it has a final value or may still get one.
    can_win: bool,
}

impl Arrival {
    fn of(trial: &Trial, share: f64) -> Option<Self> {
        let value = trial.value_at(share)?;
        Some(Self {
            value: if value.is_finite() && !trial.is_broken() { value } else { f64::INFINITY },
            is_modelled: trial.is_modelled,
            can_win: matches!(trial.outcome, Outcome::Running | Outcome::Finished(_)),
        })
    }
}

/// Whether a trial whose last value is not finite should stop. Between two checks, a single such value is forgiven.
fn has_diverged(trial: &Trial, checks: &Checks) -> bool {
    let Some(check) = trial.reached(&checks.shares).checked_sub(1) else { return false };
    let is_at_the_check = trial.value_at(checks.shares[check]).is_some_and(|value| !value.is_finite());
    is_at_the_check || trial.curve.iter().rev().take(2).all(|(_, value)| !value.is_finite())
}

/// Judges a trial at the latest check at which it has a rival.
fn is_behind(trial: &Trial, arrivals: &[Vec<Arrival>], checks: &Checks) -> bool {
    for check in (0..trial.reached(&checks.shares)).rev() {
        let share = checks.shares[check];
        let Some(own) = Arrival::of(trial, share) else { continue };
        let (mut count, mut better, mut equal, mut is_beaten) = (0, 0, 0, false);
        // A random draw is judged among its own kind, or the model's fast starters would shut out all else.
        for other in arrivals[check].iter().filter(|other| own.is_modelled || !other.is_modelled) {
            count += 1;
            better += usize::from(other.value < own.value);
            equal += usize::from(other.value == own.value);
            is_beaten |= other.value < own.value && other.can_win;
        }
        if count > 1 {
            // Early on, a tie may be a metric that has not moved yet. The later it is, the more a tie counts against a run.
            let ahead = better as f64 + (equal - 1) as f64 * share;
            // A run gives way only to one that can still win, so a sweep never loses all of its runs.
            return is_beaten && ahead >= places(count, check, checks);
        }
    }
    false
}

/// Returns how many of `count` arrivals pass a check.
fn places(count: usize, check: usize, checks: &Checks) -> f64 {
    // While runs are few, there is no need to choose among them on early values: the later checks can do that.
    let later_checks = checks.shares.len() - 1 - check;
    let room = libm::pow(checks.keep, -(later_checks as f64) / 2.0);
    let all_but_the_worst = (count - count / 5) as f64;
    (count as f64 * checks.keep).max(room.min(all_but_the_worst))
}
