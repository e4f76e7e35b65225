//! Turns trials into the rows that the model is fitted to.

use super::problem::{Dimension, Problem};
use super::random::normal_score;
use super::trial::{Outcome, Trial};

/// The model sees this many trials at most: the best, and as many again spread over the rest.
const MOST_TRIALS: usize = 80;

pub struct Observations {
    /// Each is a point with a stage of training added.
    pub inputs: Vec<Vec<f64>>,
    /// The normal scores of the values' ranks, which no extreme value can distort.
    pub scores: Vec<f64>,
    /// The latest stage that any trial has reached.
    pub stage: f64,
    /// The positions of the trials that have a value, best first.
    pub ranking: Vec<usize>,
}

impl Observations {
    pub fn of(problem: &Problem<'_>) -> Self {
        let shares = problem.shares();
        let last: Vec<_> = problem.trials.iter().map(|trial| last_value(trial, shares)).collect();
        let mut ranking: Vec<usize> = (0..last.len()).filter(|&i| last[i].is_some()).collect();
        let key =
            |i: usize| last[i].map_or((0, 0.0), |(rung, value)| (if value.is_finite() { rung + 1 } else { 0 }, value));
        ranking.sort_by(|&a, &b| key(b).0.cmp(&key(a).0).then(key(a).1.total_cmp(&key(b).1)));
        let (mut inputs, mut values, mut latest) = (Vec::new(), Vec::new(), 0);
        for (place, position) in thin_out(&ranking).into_iter().enumerate() {
            let trial = &problem.trials[position];
            let Some((rung, value)) = last[position] else { continue };
            inputs.push(input(problem.dimensions, &trial.point, stage(shares, rung)));
            values.push(value);
            latest = latest.max(rung);
            // The first value of the best trials ties the stages together.
            if rung > 0
                && place < MOST_TRIALS / 3
                && let Some(first) = trial.value_at(shares[0])
            {
                inputs.push(input(problem.dimensions, &trial.point, 0.0));
                values.push(finite_or_worst(first));
            }
        }
        Self { inputs, scores: normal_scores(&values), stage: stage(shares, latest), ranking }
    }
}

/// Returns a point as the model takes it. An unknown number is taken to lie in the middle, and an unknown choice
/// differs from every other.
pub fn input(dimensions: &[Dimension], point: &[f64], stage: f64) -> Vec<f64> {
    let coordinate = |(dimension, &coordinate): (&Dimension, &f64)| match dimension {
        Dimension::Ordered if coordinate.is_nan() => 0.5,
        Dimension::Ordered => coordinate.clamp(-2.0, 3.0),
        Dimension::Choice(_) => coordinate,
    };
    dimensions.iter().zip(point).map(coordinate).chain([stage]).collect()
}

/// Returns the last rung that a trial has a value for, and that value. The rungs are the checks and then the end.
fn last_value(trial: &Trial, shares: &[f64]) -> Option<(usize, f64)> {
    let reached = trial.reached(shares);
    match trial.outcome {
        Outcome::Finished(value) => Some((shares.len(), finite_or_worst(value))),
        Outcome::Failed => Some((reached, f64::INFINITY)),
        _ if trial.is_broken() => Some((reached.saturating_sub(1), f64::INFINITY)),
        _ => {
            let rung = reached.checked_sub(1)?;
            Some((rung, finite_or_worst(trial.value_at(shares[rung])?)))
        }
    }
}

fn finite_or_worst(value: f64) -> f64 {
    if value.is_finite() { value } else { f64::INFINITY }
}

/// Returns where a rung lies on a logarithmic scale, which is 0 at the first check.
fn stage(shares: &[f64], rung: usize) -> f64 {
    let share = |rung: usize| shares.get(rung).copied().unwrap_or(1.0);
    libm::log(share(rung) / share(0)) / 4.0
}

fn thin_out(ranking: &[usize]) -> Vec<usize> {
    if ranking.len() <= MOST_TRIALS {
        return ranking.to_vec();
    }
    let half = MOST_TRIALS / 2;
    let (best, rest) = ranking.split_at(half);
    best.iter().copied().chain((0..half).map(|i| rest[i * (rest.len() - 1) / (half - 1)])).collect()
}

/// Equal values get equal scores.
fn normal_scores(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let score = |value: &f64| {
        let ranks = sorted.partition_point(|other| other < value) + sorted.partition_point(|other| other <= value);
        normal_score(ranks as f64 / (2 * values.len()) as f64)
    };
    values.iter().map(score).collect()
}
