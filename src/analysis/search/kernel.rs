//! How alike two inputs are, and the fit of that to the observations.

use super::cholesky::{Cholesky, dot};
use super::problem::Dimension;

const FIT_STEPS: usize = 8;

/// A Matérn 5/2 kernel with a length for each dimension. The last dimension is the stage of training.
pub struct Kernel {
    dimensions: Vec<Dimension>,
    /// One over the square of each dimension's length.
    weights: Vec<f64>,
    pub signal: f64,
    pub noise: f64,
}

impl Kernel {
    /// Finds likely parameters by a few steps of resilient propagation (Rprop), which needs no line search.
    pub fn fit(space: &[Dimension], inputs: &[Vec<f64>], scores: &[f64]) -> Option<Self> {
        let dimensions = [space, &[Dimension::Ordered]].concat();
        let lengths = space.iter().map(|dimension| if *dimension == Dimension::Ordered { 0.7 } else { 1.5 });
        let prior: Vec<f64> = lengths.chain([1.5, 1.0, 0.03]).map(libm::log).collect();
        let mut logs = prior.clone();
        let mut steps = vec![0.4; logs.len()];
        let mut previous = vec![0.0; logs.len()];
        for _ in 0..FIT_STEPS {
            let gradient = Self::from_logs(&dimensions, &logs).gradient(inputs, scores)?;
            for i in 0..logs.len() {
                let slope = gradient[i] + logs[i] - prior[i];
                if slope * previous[i] < 0.0 {
                    steps[i] *= 0.5;
                }
                logs[i] -= steps[i] * slope.clamp(-1.0, 1.0);
                previous[i] = slope;
            }
        }
        Some(Self::from_logs(&dimensions, &logs))
    }

    /// `logs` are the logarithms of each length, the signal's variance and the noise's variance.
    fn from_logs(dimensions: &[Dimension], logs: &[f64]) -> Self {
        let count = dimensions.len();
        Self {
            dimensions: dimensions.to_vec(),
            weights: logs[..count].iter().map(|log| libm::exp(-2.0 * log)).collect(),
            signal: libm::exp(logs[count]),
            noise: libm::exp(logs[count + 1]),
        }
    }

    pub fn covariances(&self, input: &[f64], others: &[Vec<f64>]) -> Vec<f64> {
        let mut gaps = vec![0.0; input.len()];
        others.iter().map(|other| self.compare(input, other, &mut gaps).0).collect()
    }

    /// Returns the covariance, and its derivative by a log length for each unit of weighted gap. Fills in the squared gaps.
    fn compare(&self, a: &[f64], b: &[f64], gaps: &mut [f64]) -> (f64, f64) {
        for i in 0..gaps.len() {
            gaps[i] = match self.dimensions[i] {
                Dimension::Ordered => (a[i] - b[i]) * (a[i] - b[i]),
                Dimension::Choice(_) => f64::from(a[i] != b[i]),
            };
        }
        let distance = (5.0 * dot(gaps, &self.weights)).sqrt();
        let decay = self.signal * libm::exp(-distance);
        ((1.0 + distance + distance * distance / 3.0) * decay, 5.0 / 3.0 * (1.0 + distance) * decay)
    }

    /// Returns the gradient of the negative log likelihood by the logarithms of the parameters.
    fn gradient(&self, inputs: &[Vec<f64>], scores: &[f64]) -> Option<Vec<f64>> {
        let mut factor = Cholesky::default();
        for (i, input) in inputs.iter().enumerate() {
            factor.push(self.covariances(input, &inputs[..i]), self.signal + self.noise)?;
        }
        let mut solved = scores.to_vec();
        factor.solve(&mut solved);
        let count = self.weights.len();
        let mut gradient = vec![0.0; count + 2];
        let mut gaps = vec![0.0; count];
        for (i, row) in factor.inverse().iter().enumerate() {
            for j in 0..i {
                let residual = row[j] - solved[i] * solved[j];
                let (covariance, slope) = self.compare(&inputs[i], &inputs[j], &mut gaps);
                for k in 0..count {
                    gradient[k] += residual * slope * gaps[k] * self.weights[k];
                }
                gradient[count] += residual * covariance;
            }
            let residual = (row[i] - solved[i] * solved[i]) / 2.0;
            gradient[count] += residual * self.signal;
            gradient[count + 1] += residual * self.noise;
        }
        Some(gradient)
    }
}
