//! The model: what a config is likely to score, and how much a run of it is likely to gain.

use super::cholesky::{Cholesky, dot};
use super::kernel::{Inputs, Kernel};
use super::observations::{Observations, input};
use super::problem::Problem;
use super::random::{normal_below, normal_density};
use super::trial::Outcome;

/// Only so many of the newest running trials are modelled, which bounds the time of a suggestion.
const MOST_PENDING: usize = 64;
/// A model that is fitted to its own choices is too sure of itself, so its deviations are widened by this factor.
const DOUBT: f64 = 1.3;

pub struct GaussianProcess {
    kernel: Kernel,
    /// The observed inputs, and then those of running trials.
    inputs: Inputs,
    factor: Cholesky,
    /// The weight of each observed input in the mean.
    weights: Vec<f64>,
    /// The stage for which it predicts.
    stage: f64,
    /// The lowest mean of any config that was tried, at that stage.
    best: f64,
}

impl GaussianProcess {
    pub fn fit(problem: &Problem<'_>, observations: &Observations) -> Option<Self> {
        let (mut inputs, mut weights) = (observations.inputs.clone(), observations.scores.clone());
        let stage = observations.stage;
        let kernel = Kernel::fit(problem.dimensions, &inputs, &weights)?;
        let mut factor = Cholesky::default();
        kernel.factorize(&inputs, &mut factor)?;
        factor.solve(&mut weights);
        // A running trial is believed to end on the mean. That lowers the variance around it, and does no more.
        let running = problem.trials.iter().rev().filter(|trial| trial.outcome == Outcome::Running);
        for trial in running.take(MOST_PENDING) {
            inputs.push(input(problem.dimensions, &trial.point, stage));
        }
        kernel.factorize(&inputs, &mut factor)?;
        let mean = |row: &Vec<f64>| {
            let at_stage = [&row[..row.len() - 1], &[stage]].concat();
            dot(&kernel.covariances(&at_stage, &inputs, weights.len()), &weights)
        };
        let best = inputs.rows.iter().map(mean).fold(f64::INFINITY, f64::min);
        Some(Self { kernel, inputs, factor, weights, stage, best })
    }

    /// Returns the logarithm of the expected improvement.
    pub fn log_gain(&self, point: &[f64]) -> f64 {
        let input = [point, &[self.stage]].concat();
        let mut covariances = self.kernel.covariances(&input, &self.inputs, self.factor.size());
        let mean = dot(&covariances, &self.weights);
        self.factor.solve_lower(&mut covariances);
        let variance = self.kernel.variance(self.stage) - dot(&covariances, &covariances);
        let deviation = DOUBT * variance.max(1e-12).sqrt();
        let z = ((self.best - mean) / deviation).max(-30.0);
        libm::log(deviation * (z * normal_below(z) + normal_density(z)))
    }
}
