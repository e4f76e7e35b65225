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

#[cfg(test)]
mod tests {
    use super::super::checks::Pace;
    use super::*;

    const NONE: [usize; 0] = [];

    /// The checks lie at 2%, 6%, 18% and 54%.
    fn pruned(trials: &[Trial]) -> Vec<usize> {
        to_prune(trials, &Checks::new(1.0 / 3.0, 0.0, Pace::default()))
    }

    fn running(curve: &[(f64, f64)]) -> Trial {
        Trial { point: Vec::new(), is_modelled: false, curve: curve.to_vec(), outcome: Outcome::Running }
    }

    /// Returns a run that has printed `value` at each hundredth up to `percent`.
    fn steady(value: f64, percent: u32) -> Trial {
        let trial = running(&(1..=percent).map(|step| (f64::from(step) / 100.0, value)).collect::<Vec<_>>());
        if percent == 100 { Trial { outcome: Outcome::Finished(value), ..trial } } else { trial }
    }

    fn behind_five(rival: &Trial, trial: Trial) -> bool {
        pruned(&[vec![rival.clone(); 5], vec![trial]].concat()) == [5]
    }

    #[test]
    fn the_best_share_passes_a_check() {
        let trials: Vec<_> = (0..30).map(|rank| steady(f64::from(rank), 2)).collect();
        assert_eq!(pruned(&trials), (10..30).collect::<Vec<_>>());
        assert_eq!(to_prune(&trials, &Checks::new(0.5, 0.0, Pace::default())), (15..30).collect::<Vec<_>>());
    }

    #[test]
    fn few_runs_are_thinned_out_over_several_checks() {
        let stopped = |percent| pruned(&(0..8).map(|rank| steady(f64::from(rank), percent)).collect::<Vec<_>>()).len();
        assert_eq!([1, 2, 18, 79, 80].map(stopped), [0, 2, 5, 5, 0]);
    }

    #[test]
    fn a_run_that_diverges_stops_by_the_next_check_although_it_led() {
        let rival = steady(1.0, 100);
        for broken in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
            assert!(behind_five(&rival, running(&[(0.02, 0.5), (0.06, broken)])));
            assert!(behind_five(&rival, running(&[(0.02, 0.5), (0.03, broken), (0.04, broken)])));
            assert!(!behind_five(&rival, running(&[(0.02, 0.5), (0.03, broken)])));
        }
    }

    #[test]
    fn runs_that_broke_shut_out_no_other() {
        for outcome in [Outcome::Failed, Outcome::Finished(f64::NAN)] {
            let mut trials = vec![Trial { outcome, ..steady(0.1, 60) }; 5];
            trials.extend([steady(1.0, 100), steady(2.0, 60)]);
            assert_eq!(pruned(&trials), NONE);
        }
    }

    #[test]
    fn runs_are_compared_although_they_print_at_other_steps() {
        let rival = running(&[(100.0 / 300.0, 1.0), (200.0 / 300.0, 1.0)]);
        assert!(behind_five(&rival, running(&[(101.0 / 300.0, 1000.0)])));
        assert!(!behind_five(&rival, running(&[(101.0 / 300.0, 0.9)])));
    }

    #[test]
    fn a_run_with_eight_times_the_steps_is_judged_at_the_same_share() {
        let falling = |length: u32, steps: u32, offset: f64| {
            let shares = (1..=steps).map(|step| f64::from(step) / f64::from(length));
            running(&shares.map(|share| (share, offset - share)).collect::<Vec<_>>())
        };
        assert!(!behind_five(&falling(100, 60, 1.0), falling(800, 150, 0.99)));
        assert!(behind_five(&falling(100, 60, 1.0), falling(800, 150, 1.01)));
    }

    #[test]
    fn nothing_stops_before_the_earliest_check() {
        let checks = Checks::new(1.0 / 3.0, 7.0 / 19.0, Pace::default());
        for bad in [1000.0, f64::NAN] {
            let stops_at = |last: &u32| {
                let curve: Vec<_> = (1..=*last).map(|step| (f64::from(step) / 19.0, bad)).collect();
                to_prune(&[steady(1.0, 100), steady(1.0, 100), running(&curve)], &checks) == [2]
            };
            assert_eq!((1..19).find(stops_at), Some(7));
        }
    }

    #[test]
    fn a_bad_run_that_came_first_is_judged_again_when_others_catch_up() {
        let with_others_at = |percent| pruned(&[vec![steady(9.0, 60)], vec![steady(1.0, percent); 7]].concat());
        assert_eq!((with_others_at(1), with_others_at(2)), (vec![], vec![0]));
    }

    #[test]
    fn a_run_gives_way_only_to_a_better_one_that_can_still_win() {
        assert_eq!(pruned(&vec![steady(1.0, 60); 9]), NONE);
        assert!(!behind_five(&Trial { outcome: Outcome::Abandoned, ..steady(0.1, 60) }, steady(1.0, 60)));
    }

    #[test]
    fn a_random_draw_is_judged_among_random_draws() {
        let modelled = |value| Trial { is_modelled: true, ..steady(value, 60) };
        assert!(!behind_five(&modelled(1.0), steady(2.0, 60)));
        assert!(behind_five(&steady(1.0, 60), modelled(2.0)));
    }
}
