//! Where runs are judged.

use super::trial::ROUNDING;

/// No check is earlier than this share of a run.
const FIRST: f64 = 0.02;
/// A later check would save too little. Only the user can ask for one.
const LAST: f64 = 0.7;

#[derive(Clone, Debug, PartialEq)]
pub struct Checks {
    /// Rising shares of a full run, between 0 and 1. There may be none.
    pub shares: Vec<f64>,
    /// The share of the runs that passes each check.
    pub keep: f64,
}

/// How a sweep's runs go. Both are shares of a full run, and 0 if unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pace {
    /// What starting a run costs.
    pub start: f64,
    /// The distance between two values of the metric.
    pub interval: f64,
}

impl Checks {
    /// `keep` is between 0 and 1. No check lies before the share `earliest`.
    ///
    /// The pace only takes early checks away and moves none, so a small change in it seldom changes anything.
    pub fn new(keep: f64, earliest: f64, pace: Pace) -> Self {
        // With this ratio, each stretch between two checks costs about the same in all.
        let ratio = (1.0 / keep).clamp(1.5, 5.0);
        let mut shares = Vec::new();
        let mut share = earliest.max(FIRST);
        while share < LAST || (shares.is_empty() && share < 1.0) {
            shares.push(share);
            share *= ratio;
        }
        while let [first, second, ..] = shares[..] {
            let sees_the_same_value = second <= pace.interval + ROUNDING;
            let is_dwarfed_by_the_start = first < pace.start / 3.0;
            if !sees_the_same_value && !is_dwarfed_by_the_start {
                break;
            }
            shares.remove(0);
        }
        Self { shares, keep }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn percents(keep: f64, earliest: f64, start: f64, interval: f64) -> Vec<f64> {
        let checks = Checks::new(keep, earliest, Pace { start, interval });
        checks.shares.iter().map(|share| (100.0 * share).round()).collect()
    }

    #[test]
    fn checks_follow_the_kept_share_and_the_grace() {
        assert_eq!(percents(1.0 / 3.0, 0.0, 0.0, 0.0), [2.0, 6.0, 18.0, 54.0]);
        assert_eq!(percents(0.5, 0.1, 0.0, 0.0), [10.0, 20.0, 40.0]);
        assert_eq!(percents(0.5, 0.75, 0.0, 0.0), [75.0]);
        assert!(percents(0.5, 1.0, 0.0, 0.0).is_empty());
    }

    #[test]
    fn slow_starts_and_rare_values_drop_early_checks_but_never_the_last() {
        assert_eq!(percents(1.0 / 3.0, 0.0, 0.1, 0.0), [6.0, 18.0, 54.0]);
        assert_eq!(percents(1.0 / 3.0, 0.0, 0.0, 0.2), [18.0, 54.0]);
        assert_eq!(percents(1.0 / 3.0, 0.0, 1.0, 1.0), [54.0]);
    }
}
