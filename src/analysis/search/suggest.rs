//! Chooses the next config.

use super::candidates;
use super::gaussian_process::GaussianProcess;
use super::observations::Observations;
use super::problem::{Dimension, Problem};
use super::random::Random;

/// The model is used once this many trials have a value.
const FIRST_DRAWS: usize = 6;
/// With early stopping, this share of the trials is drawn at random. Most of them stop at the first check, so they
/// cost little, and they find what the model would not look for.
const DRAWN_SHARE: f64 = 0.6;
/// Candidates are sought around this many of the best trials.
const LEADERS: usize = 5;
/// How strongly suggestions are drawn to the base config. It is divided by the number of trials, so it fades.
const PULL: f64 = 30.0;

#[derive(Clone, Debug, PartialEq)]
pub enum Suggestion {
    /// Take the next plain random draw, and record it as not modelled.
    Draw,
    /// As `Draw`, but because the fit failed, which the user should be told.
    FitFailed,
    /// Candidates, best first, and more diverse towards the end. Take the first that is new and allowed once it is
    /// rounded, and record it as modelled. If there is none, draw at random.
    Points(Vec<Vec<f64>>),
}

/// Add each suggestion as a running trial before asking for the next, since the number of trials seeds the draws.
pub fn suggest(problem: &Problem<'_>) -> Suggestion {
    let mut random = Random::new(problem.seed, problem.trials.len());
    if problem.dimensions.is_empty() || (!problem.shares().is_empty() && random.uniform() < DRAWN_SHARE) {
        return Suggestion::Draw;
    }
    let observations = Observations::of(problem);
    let count = observations.ranking.len();
    if count < FIRST_DRAWS {
        return Suggestion::Draw;
    }
    let Some(model) = GaussianProcess::fit(problem, &observations) else { return Suggestion::FitFailed };
    let leaders: Vec<&[f64]> =
        observations.ranking.iter().take(LEADERS).map(|&i| &problem.trials[i].point[..]).collect();
    let score = |point: &[f64]| model.log_gain(point) - PULL / count as f64 * distance_to_base(problem, point);
    Suggestion::Points(candidates::search(problem.dimensions, &leaders, &mut random, score))
}

/// Returns the squared distance, in the coordinates of the base that are known.
fn distance_to_base(problem: &Problem<'_>, point: &[f64]) -> f64 {
    let mut sum = 0.0;
    for ((dimension, base), own) in problem.dimensions.iter().zip(problem.base.unwrap_or_default()).zip(point) {
        sum += match dimension {
            _ if base.is_nan() => 0.0,
            Dimension::Ordered => (own - base) * (own - base),
            Dimension::Choice(_) => 0.1 * f64::from(own != base),
        };
    }
    sum
}
