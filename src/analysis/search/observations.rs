//! Turns trials into the rows that the model is fitted to.

use super::kernel::Inputs;
use super::problem::{Dimension, Problem};
use super::scores::scores;
use super::trial::{Outcome, Trial};

/// The model sees this many rows at most, which bounds the time of a suggestion.
const MOST_ROWS: usize = 96;
/// With early stopping, this many of them hold the first values of the best trials, which tie the stages together.
const FIRST_VALUES: usize = 36;

pub struct Observations {
    pub inputs: Inputs,
    pub scores: Vec<f64>,
    /// The latest stage that any trial has reached.
    pub stage: f64,
    /// The positions of the trials that have a value. Those that came further are first, and among them the better.
    pub ranking: Vec<usize>,
}

impl Observations {
    pub fn of(problem: &Problem<'_>) -> Self {
        let shares = problem.shares();
        let with_value = |(position, trial)| Some((position, last_value(trial, shares)?));
        let mut ranked: Vec<_> = problem.trials.iter().enumerate().filter_map(with_value).collect();
        let height = |(rung, value): (usize, f64)| value.is_finite().then_some(rung);
        ranked.sort_by(|&(_, a), &(_, b)| height(b).cmp(&height(a)).then(a.1.total_cmp(&b.1)));
        let most_trials = if shares.is_empty() { MOST_ROWS } else { MOST_ROWS - FIRST_VALUES };
        let (mut inputs, mut values, mut latest) = (Inputs::default(), Vec::new(), 0);
        for (place, (position, (rung, value))) in thin_out(&ranked, most_trials).into_iter().enumerate() {
            let trial = &problem.trials[position];
            inputs.push(input(problem.dimensions, &trial.point, stage(shares, rung)));
            values.push(value);
            latest = latest.max(rung);
            if rung > 0
                && place < FIRST_VALUES
                && let Some(first) = trial.value_at(shares[0])
            {
                inputs.push(input(problem.dimensions, &trial.point, 0.0));
                values.push(finite_or_worst(first));
            }
        }
        let ranking = ranked.into_iter().map(|(position, _)| position).collect();
        Self { inputs, scores: scores(&values), stage: stage(shares, latest), ranking }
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

/// Returns where a rung lies on a logarithmic scale, which is 0 at the first check and about 1 at the usual end.
fn stage(shares: &[f64], rung: usize) -> f64 {
    let share = |rung: usize| shares.get(rung).copied().unwrap_or(1.0);
    libm::log(share(rung) / share(0)) / 4.0
}

/// Returns `most` items at most: the first ones, and as many again spread over the rest.
fn thin_out<T: Copy>(ranked: &[T], most: usize) -> Vec<T> {
    if ranked.len() <= most {
        return ranked.to_vec();
    }
    let half = most / 2;
    let (best, rest) = ranked.split_at(half);
    best.iter().copied().chain((0..half).map(|i| rest[i * (rest.len() - 1) / (half - 1)])).collect()
}
