//! Which keys matter: how much worse a forest predicts configs that it has not seen, once a key is hidden from it.
//!
//! Only predictions for unseen configs count, so a key gains nothing from having many values.

use itertools::Itertools;

use super::forest::{Feature, Tree};
use crate::analysis::search::Random;

/// With fewer, the margins themselves cannot be trusted.
pub const LEAST_CONFIGS: usize = 12;
/// Of more, a random sample is taken.
const MOST_CONFIGS: usize = 1000;
/// Each round grows a tree for each fold, and leaves every config out of exactly one of them.
const ROUNDS: usize = 25;
const FOLDS: usize = 4;
/// A margin is this many standard errors, which is more than the usual two because every key gets a chance to pass.
const STANDARD_ERRORS: f64 = 2.5;

pub struct Importances {
    /// The share of the scores' variance that the forest predicts from all features.
    pub explained: f64,
    pub of_features: Vec<Importance>,
}

#[derive(Clone, Copy, Debug)]
pub struct Importance {
    /// The share of the scores' variance that is lost without this feature. What two features do only together counts
    /// for both, so the shares need not add up to 1.
    pub share: f64,
    pub margin: f64,
}

impl Importance {
    /// Whether the share is more than chance, and more than a hundredth.
    pub fn is_clear(self) -> bool {
        self.share > self.margin.max(0.01)
    }

    /// Whether the share is neither clear nor likely to turn out large with more runs.
    pub fn is_negligible(self) -> bool {
        !self.is_clear() && self.share + self.margin < 0.05
    }
}

/// Each feature has a level for each score. Returns `None` if the scores are too few, or all equal.
pub fn importances(features: &[Feature], scores: &[f64]) -> Option<Importances> {
    let mut random = Random::new(0, 0);
    let mut samples = (0..scores.len()).collect_vec();
    random.shuffle(&mut samples);
    samples.truncate(MOST_CONFIGS);
    let sampled = samples.iter().map(|&sample| scores[sample]).collect_vec();
    if samples.len() < LEAST_CONFIGS || sampled.iter().all_equal() {
        return None;
    }
    let (_, variance) = mean_and_variance(&sampled);
    let errors = squared_errors(features, scores, &samples, &mut random);
    let (with_all, without_one) = errors.split_last()?;
    let importance = |errors: &Vec<f64>| {
        let losses = errors.iter().zip(with_all).map(|(error, least)| (error - least) / variance).collect_vec();
        let (share, spread) = mean_and_variance(&losses);
        Importance { share: share.clamp(0.0, 1.0), margin: STANDARD_ERRORS * (spread / losses.len() as f64).sqrt() }
    };
    Some(Importances {
        explained: (1.0 - mean_and_variance(with_all).0 / variance).max(0.0),
        of_features: without_one.iter().map(importance).collect(),
    })
}

/// Returns each sample's error with each feature hidden in turn, and last with none hidden.
///
/// A sample is predicted by the trees that were grown without it. To hide a feature, each tree is given the level of
/// a random sample instead.
fn squared_errors(features: &[Feature], scores: &[f64], samples: &[usize], random: &mut Random) -> Vec<Vec<f64>> {
    let mut sums = vec![vec![0.0; samples.len()]; features.len() + 1];
    let mut order = (0..samples.len()).collect_vec();
    for _ in 0..ROUNDS {
        random.shuffle(&mut order);
        for fold in 0..FOLDS {
            let is_unseen = |place: &usize| place % FOLDS == fold;
            let seen =
                (0..order.len()).filter(|place| !is_unseen(place)).map(|place| samples[order[place]]).collect_vec();
            let tree = Tree::grow(features, scores, &seen, random);
            for unseen in (0..order.len()).filter(is_unseen).map(|place| order[place]) {
                let (own, other) = (samples[unseen], samples[random.below(samples.len())]);
                for (hidden, sums) in sums.iter_mut().enumerate() {
                    sums[unseen] +=
                        tree.predict(&|feature| features[feature].levels[if feature == hidden { other } else { own }]);
                }
            }
        }
    }
    let error = |(sum, &sample): (f64, &usize)| (sum / ROUNDS as f64 - scores[sample]).powi(2);
    sums.into_iter().map(|sums| sums.into_iter().zip(samples).map(error).collect()).collect()
}

fn mean_and_variance(values: &[f64]) -> (f64, f64) {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    (mean, values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (values.len() - 1) as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Draws `count` configs of three numbers in (0, 1) and two choices, of 4 and of 12. `score` also gets noise.
    fn found(count: usize, seed: u64, score: impl Fn([f64; 3], [usize; 2], f64) -> f64) -> Option<Importances> {
        let mut random = Random::new(seed, 0);
        let draws = [1000, 1000, 1000, 4, 12].map(|levels| (0..count).map(|_| random.below(levels)).collect_vec());
        let score_of = |at: usize| {
            score([0, 1, 2].map(|key| draws[key][at] as f64 / 1000.0), [draws[3][at], draws[4][at]], random.uniform())
        };
        let scores = (0..count).map(score_of).collect_vec();
        let features = draws.into_iter().enumerate().map(|(key, levels)| Feature { levels, is_ordered: key < 3 });
        importances(&features.collect_vec(), &scores)
    }

    #[track_caller]
    fn assert_shares(found: Option<Importances>, expected: [f64; 5], tolerance: f64) {
        let found = found.unwrap().of_features;
        for (importance, share) in found.iter().zip(expected) {
            assert!((importance.share - share).abs() < tolerance, "{found:?}");
            assert_eq!(importance.is_clear(), share > 0.0, "{found:?}");
        }
    }

    #[test]
    fn shares_are_those_of_the_variance() {
        assert_shares(found(300, 1, |[x, y, _], _, _| 2.0 * x + y), [0.8, 0.2, 0.0, 0.0, 0.0], 0.08);
    }

    #[test]
    fn a_valley_and_a_choice_count_although_neither_has_a_slope() {
        // Both terms have a variance of 1/48.
        let score =
            |[x, ..]: [f64; 3], [choice, _]: [usize; 2], _| (x - 0.5).abs() + (choice % 2) as f64 / 12_f64.sqrt();
        assert_shares(found(300, 2, score), [0.5, 0.0, 0.0, 0.5, 0.0], 0.1);
    }

    #[test]
    fn keys_that_act_only_together_both_count() {
        assert_shares(found(300, 3, |[x, y, _], _, _| (x - 0.5) * (y - 0.5)), [1.0, 1.0, 0.0, 0.0, 0.0], 0.4);
    }

    #[test]
    fn noise_is_not_put_down_to_a_key() {
        let half = found(300, 4, |[x, ..], _, noise| x + noise);
        assert!((0.35..0.55).contains(&half.as_ref().unwrap().explained));
        assert_shares(half, [0.5, 0.0, 0.0, 0.0, 0.0], 0.12);
    }

    #[test]
    fn few_runs_show_a_strong_key_and_rarely_a_false_one() {
        let clear = |found: Option<Importances>| found.unwrap().of_features.into_iter().map(Importance::is_clear);
        let strong = (0..20).filter(|&seed| {
            clear(found(20, seed, |[x, ..], _, noise| x + noise / 4.0)).eq([true, false, false, false, false])
        });
        assert!(strong.count() >= 17);
        let false_ones =
            (0..40).flat_map(|seed| clear(found(LEAST_CONFIGS + seed as usize / 2, seed, |_, _, noise| noise)));
        assert!(false_ones.filter(|is_clear| *is_clear).count() <= 6);
    }

    #[test]
    fn too_few_runs_and_equal_scores_say_nothing() {
        assert!(found(LEAST_CONFIGS - 1, 0, |[x, ..], _, _| x).is_none());
        assert!(found(50, 0, |_, _, _| 0.5).is_none());
    }

    #[test]
    fn keys_that_move_together_share_the_credit() {
        let twin = || Feature { levels: (0..60).map(|at| at % 6).collect(), is_ordered: true };
        let found = importances(&[twin(), twin()], &(0..60).map(|at| f64::from(at % 6)).collect_vec()).unwrap();
        assert!(found.of_features.iter().all(|importance| importance.is_clear()), "{:?}", found.of_features);
    }
}
