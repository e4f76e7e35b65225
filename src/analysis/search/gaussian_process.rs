//! The model: what a config is likely to score, and how much a run of it is likely to gain.

use super::cholesky::{Cholesky, dot};
use super::kernel::Kernel;
use super::observations::{Observations, input};
use super::problem::Problem;
use super::random::{normal_below, normal_density};
use super::trial::Outcome;

/// Only so many of the newest running trials are modelled, which bounds the time of a suggestion.
const MOST_PENDING: usize = 64;

pub struct GaussianProcess {
    kernel: Kernel,
    /// The observed inputs, and then those of running trials.
    inputs: Vec<Vec<f64>>,
    factor: Cholesky,
    /// The weight of each observed input in the mean.
    weights: Vec<f64>,
    stage: f64,
    /// The lowest mean of any input.
    best: f64,
}

impl GaussianProcess {
    pub fn fit(problem: &Problem<'_>, observations: &Observations) -> Option<Self> {
        let kernel = Kernel::fit(problem.dimensions, &observations.inputs, &observations.scores)?;
        let mut model = Self {
            kernel,
            inputs: Vec::new(),
            factor: Cholesky::default(),
            weights: observations.scores.clone(),
            stage: observations.stage,
            best: f64::INFINITY,
        };
        for input in &observations.inputs {
            model.add(input.clone())?;
        }
        model.factor.solve(&mut model.weights);
        // A running trial is believed to end on the mean. That lowers the variance around it, and does no more.
        let running = problem.trials.iter().rev().filter(|trial| trial.outcome == Outcome::Running);
        for trial in running.take(MOST_PENDING) {
            model.add(input(problem.dimensions, &trial.point, model.stage))?;
        }
        let mean = |input: &Vec<f64>| dot(&model.kernel.covariances(input, &model.inputs), &model.weights);
        model.best = model.inputs.iter().map(mean).fold(f64::INFINITY, f64::min);
        Some(model)
    }

    fn add(&mut self, input: Vec<f64>) -> Option<()> {
        self.factor.push(self.kernel.covariances(&input, &self.inputs), self.kernel.signal + self.kernel.noise)?;
        self.inputs.push(input);
        Some(())
    }

    /// Returns the logarithm of the expected improvement at the latest stage.
    pub fn log_gain(&self, point: &[f64]) -> f64 {
        let mut covariances = self.kernel.covariances(&[point, &[self.stage]].concat(), &self.inputs);
        let mean = dot(&covariances, &self.weights);
        self.factor.solve_lower(&mut covariances);
        let deviation = (self.kernel.signal - dot(&covariances, &covariances)).max(1e-12).sqrt();
        let z = ((self.best - mean) / deviation).max(-30.0);
        libm::log(deviation * (z * normal_below(z) + normal_density(z)))
    }
}
