//! How alike two inputs are, and the fit of that to the observations.

use super::cholesky::{Cholesky, dot};
use super::problem::Dimension;

/// The fit starts from these values, and its prior pulls it back to them. Lengths are shares of a key's range.
const ORDERED_LENGTH: f64 = 0.9;
const CHOICE_LENGTH: f64 = 1.8;
const STAGE_LENGTH: f64 = 1.2;
const SIGNAL: f64 = 1.0;
const NOISE: f64 = 0.04;
/// One over the prior's variance of the logarithm of a length. That of the signal and of the noise is 1.
const LENGTH_PRECISION: f64 = 1.5;

/// The variances of a level that all scores share, and of its slope over the stages, since training improves every run.
const LEVEL: f64 = 1.0;
const SLOPE: f64 = 2.0;

/// No logarithm moves by more than the product of these two, which keeps a floor under the noise.
const FIT_STEPS: usize = 6;
const LONGEST_STEP: f64 = 0.5;

/// Points with a stage of training added. They are kept by column too, since loops over columns are vectorised.
#[derive(Clone, Default)]
pub struct Inputs {
    pub rows: Vec<Vec<f64>>,
    columns: Vec<Vec<f64>>,
}

impl Inputs {
    pub fn push(&mut self, input: Vec<f64>) {
        self.columns.resize(input.len(), Vec::new());
        for (column, &coordinate) in self.columns.iter_mut().zip(&input) {
            column.push(coordinate);
        }
        self.rows.push(input);
    }
}

/// A Matérn 5/2 kernel with a length for each dimension, plus a linear trend in the last one, which is the stage.
pub struct Kernel {
    /// The largest squared gap in each dimension. Any two choices are 1 apart, and so is an unknown one from every other.
    widest_gaps: Vec<f64>,
    /// One over the square of each dimension's length.
    weights: Vec<f64>,
    signal: f64,
    noise: f64,
}

impl Kernel {
    /// Finds likely parameters by a few steps of resilient propagation (Rprop), which needs no line search.
    pub fn fit(space: &[Dimension], inputs: &Inputs, scores: &[f64]) -> Option<Self> {
        let length = |dimension: &Dimension| match dimension {
            Dimension::Ordered => ORDERED_LENGTH,
            Dimension::Choice(_) => CHOICE_LENGTH,
        };
        let prior: Vec<f64> = space.iter().map(length).chain([STAGE_LENGTH, SIGNAL, NOISE]).map(libm::log).collect();
        let mut logs = prior.clone();
        let mut steps = vec![LONGEST_STEP; logs.len()];
        let mut previous = vec![0.0; logs.len()];
        for _ in 0..FIT_STEPS {
            let gradient = Self::from_logs(space, &logs).gradient(inputs, scores)?;
            for i in 0..logs.len() {
                let precision = if i <= space.len() { LENGTH_PRECISION } else { 1.0 };
                let slope = gradient[i] + precision * (logs[i] - prior[i]);
                if slope * previous[i] < 0.0 {
                    steps[i] *= 0.5;
                }
                logs[i] -= steps[i] * slope.clamp(-1.0, 1.0);
                previous[i] = slope;
            }
        }
        Some(Self::from_logs(space, &logs))
    }

    /// `logs` are the logarithms of each length, the signal's variance and the noise's variance.
    fn from_logs(space: &[Dimension], logs: &[f64]) -> Self {
        let widest_gap = |dimension: &Dimension| if *dimension == Dimension::Ordered { f64::INFINITY } else { 1.0 };
        let count = space.len() + 1;
        Self {
            widest_gaps: space.iter().map(widest_gap).chain([f64::INFINITY]).collect(),
            weights: logs[..count].iter().map(|log| libm::exp(-2.0 * log)).collect(),
            signal: libm::exp(logs[count]),
            noise: libm::exp(logs[count + 1]),
        }
    }

    /// Returns the variance of a score at this stage before anything is observed, without the noise.
    pub fn variance(&self, stage: f64) -> f64 {
        self.signal + trend(stage, stage)
    }

    /// Returns the covariances of `input` with the first `count` of `others`.
    pub fn covariances(&self, input: &[f64], others: &Inputs, count: usize) -> Vec<f64> {
        self.compare(input, others, count).0
    }

    /// Extends `factor` by those of the noisy `inputs` that it lacks.
    pub fn factorize(&self, inputs: &Inputs, factor: &mut Cholesky) -> Option<()> {
        for (i, input) in inputs.rows.iter().enumerate().skip(factor.size()) {
            factor.push(self.covariances(input, inputs, i), self.variance(stage_of(input)) + self.noise)?;
        }
        Some(())
    }

    /// Returns the covariances, and their derivatives by a log length for each unit of weighted squared gap.
    fn compare(&self, input: &[f64], others: &Inputs, count: usize) -> (Vec<f64>, Vec<f64>) {
        let mut distances = vec![0.0; count];
        for (k, column) in others.columns.iter().enumerate() {
            let (own, weight, widest) = (input[k], self.weights[k], self.widest_gaps[k]);
            for (distance, &other) in distances.iter_mut().zip(column) {
                *distance += weight * squared_gap(own, other, widest);
            }
        }
        let (stage, stages) = (stage_of(input), &others.columns[input.len() - 1]);
        let matern = |(&squared, &other_stage): (&f64, &f64)| {
            let distance = (5.0 * squared).sqrt();
            let decay = self.signal * libm::exp(-distance);
            let covariance = (1.0 + distance + 5.0 / 3.0 * squared) * decay;
            (covariance + trend(stage, other_stage), 5.0 / 3.0 * (1.0 + distance) * decay)
        };
        distances.iter().zip(stages).map(matern).unzip()
    }

    /// Returns the gradient of the negative log likelihood by the logarithms of the parameters.
    fn gradient(&self, inputs: &Inputs, scores: &[f64]) -> Option<Vec<f64>> {
        let (mut factor, mut comparisons) = (Cholesky::default(), Vec::new());
        for (i, input) in inputs.rows.iter().enumerate() {
            let (covariances, slopes) = self.compare(input, inputs, i);
            factor.push(covariances.clone(), self.variance(stage_of(input)) + self.noise)?;
            comparisons.push((covariances, slopes));
        }
        let mut solved = scores.to_vec();
        factor.solve(&mut solved);
        let count = self.weights.len();
        let stages = &inputs.columns[count - 1];
        let mut gradient = vec![0.0; count + 2];
        let mut gaps = Vec::new();
        for (i, (inverse, (covariances, mut slopes))) in factor.inverse().iter().zip(comparisons).enumerate() {
            for j in 0..i {
                let residual = inverse[j] - solved[i] * solved[j];
                gradient[count] += residual * (covariances[j] - trend(stages[i], stages[j]));
                slopes[j] *= residual;
            }
            for (k, column) in inputs.columns.iter().enumerate() {
                let (own, widest) = (column[i], self.widest_gaps[k]);
                gaps.clear();
                gaps.extend(column[..i].iter().map(|&other| squared_gap(own, other, widest)));
                gradient[k] += self.weights[k] * dot(&gaps, &slopes);
            }
            let residual = (inverse[i] - solved[i] * solved[i]) / 2.0;
            gradient[count] += residual * self.signal;
            gradient[count + 1] += residual * self.noise;
        }
        Some(gradient)
    }
}

fn stage_of(input: &[f64]) -> f64 {
    input[input.len() - 1]
}

fn trend(stage: f64, other_stage: f64) -> f64 {
    LEVEL + SLOPE * stage * other_stage
}

/// A gap to NaN is the widest.
fn squared_gap(a: f64, b: f64, widest: f64) -> f64 {
    let gap = (a - b) * (a - b);
    if gap < widest { gap } else { widest }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gradient_is_that_of_the_likelihood() {
        let space = [Dimension::Ordered, Dimension::Choice(3)];
        let rows = [[0.1, 0.0, 0.0], [0.6, 2.0, 0.5]];
        let mut inputs = Inputs::default();
        rows.iter().for_each(|row| inputs.push(row.to_vec()));
        let (y, z) = (0.7, -1.2);
        // With two observations, the negative log likelihood has a closed form.
        let loss = |logs: &[f64]| {
            let kernel = Kernel::from_logs(&space, logs);
            let (a, c) = (kernel.variance(0.0) + kernel.noise, kernel.variance(0.5) + kernel.noise);
            let b = kernel.covariances(&rows[1], &inputs, 1)[0];
            let determinant = a * c - b * b;
            ((c * y * y - 2.0 * b * y * z + a * z * z) / determinant + determinant.ln()) / 2.0
        };
        let logs = [-0.3, 0.4, 0.1, 0.2, -2.0];
        let gradient = Kernel::from_logs(&space, &logs).gradient(&inputs, &[y, z]).unwrap();
        for (i, slope) in gradient.into_iter().enumerate() {
            let mut moved = logs;
            moved[i] += 1e-6;
            assert!((slope - (loss(&moved) - loss(&logs)) / 1e-6).abs() < 1e-5, "parameter {i}");
        }
    }
}
