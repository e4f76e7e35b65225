//! Puts a metric's values on a scale that the model can fit, whatever their unit and however extreme some are.

use super::random::normal_score;

/// Returns scores with a mean of 0 and a deviation of 1, in the values' order. Values are finite or positive infinity.
///
/// The worse half counts by rank alone, since how badly a run went says little. In the better half, ranks would magnify
/// the noise among runs that are about equal, so the distances count most.
pub fn scores(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let finite = sorted.partition_point(|value| value.is_finite());
    if finite == 0 {
        return vec![0.0; values.len()];
    }
    let count = values.len() as f64;
    let (best, median) = (sorted[0], sorted[(values.len() / 2).min(finite - 1)]);
    let score = |&value: &f64| {
        let ranks = sorted.partition_point(|&other| other < value) + sorted.partition_point(|&other| other <= value);
        let rank = ranks as f64 / (2.0 * count);
        if value > median {
            return normal_score(rank);
        }
        // The difference of two halves cannot overflow.
        let distance = (value / 2.0 - best / 2.0) / (median / 2.0 - best / 2.0).max(f64::MIN_POSITIVE);
        1.6 * (distance - 1.0) + 0.8 * (rank - 0.5)
    };
    let scores: Vec<f64> = values.iter().map(score).collect();
    let mean = scores.iter().sum::<f64>() / count;
    let variance = scores.iter().map(|score| (score - mean) * (score - mean)).sum::<f64>() / count;
    scores.iter().map(|score| (score - mean) / variance.sqrt().max(1e-6)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extreme_values_keep_their_order_and_equal_ones_stay_equal() {
        let huge = [-1.7e308, 0.3, 0.4, 0.4, 1e308, 1.7e308, f64::INFINITY, f64::INFINITY];
        let mostly_failed = [1e-9, 1e-8, 1.0, f64::INFINITY, f64::INFINITY, f64::INFINITY, f64::INFINITY];
        for values in [&huge[..], &mostly_failed, &[1.0, 1.0, 1.0, 2.0], &[1.0; 20], &[f64::INFINITY; 3]] {
            let scores = scores(values);
            assert!(scores.iter().all(|score| score.abs() < 3.0), "{scores:?}");
            for i in 1..values.len() {
                assert_eq!(scores[i].partial_cmp(&scores[i - 1]), values[i].partial_cmp(&values[i - 1]), "{values:?}");
            }
        }
    }
}
