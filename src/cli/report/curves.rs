//! Describes the learning curves, downsampled so that the page stays small enough to mail.

use itertools::Itertools;
use serde_json::{Map, Value as Json, json};

use super::number::number;
use crate::analysis::results::{Results, Row};

/// How many points the curves of all metrics may have together. A point takes about 15 bytes.
const MAX_POINTS: usize = 250_000;
/// A curve with fewer points loses its shape, so the worst runs' curves are left out instead.
const MIN_POINTS_PER_CURVE: usize = 24;

/// Returns the curves, keyed by their runs' positions, and how many were left out for lack of room. The rows must be
/// ranked by `metric`.
pub fn describe(results: &Results, metric: usize, position: impl Fn(&Row) -> usize) -> (Map<String, Json>, usize) {
    let series = results.rows.iter().filter_map(|row| Some((row, row.series.get(metric)?)));
    let series = series.filter(|(_, series)| !series.points.is_empty()).collect_vec();
    let mut points_left = MAX_POINTS / results.metrics.len();
    let points_per_curve = (points_left / series.len().max(1)).max(MIN_POINTS_PER_CURVE);
    let curves = series.iter().map_while(|(row, series)| {
        let points = downsample(&series.points, points_per_curve);
        points_left = points_left.checked_sub(points.len())?;
        let curve = json!({
            "axis": series.axis,
            "steps": points.iter().map(|&(step, _)| compact_step(step)).collect_vec(),
            "values": points.iter().map(|&(_, value)| number(six_digits(value))).collect_vec(),
        });
        Some((position(row).to_string(), curve))
    });
    let curves: Map<_, _> = curves.collect();
    let left_out = series.len() - curves.len();
    (curves, left_out)
}

/// Returns at most `limit` points. They are evenly spaced from the first to the last, plus the lowest, the highest, and
/// the first that is not finite.
fn downsample(points: &[(f64, f64)], limit: usize) -> Vec<(f64, f64)> {
    if points.len() <= limit {
        return points.to_vec();
    }
    let finite = (0..points.len()).filter(|&at| points[at].1.is_finite());
    let extremes = finite.minmax_by(|&one, &other| points[one].1.total_cmp(&points[other].1)).into_option();
    let extremes = extremes.into_iter().flat_map(<[usize; 2]>::from);
    let first_not_finite = points.iter().position(|(_, value)| !value.is_finite());
    let even = (0..limit - 3).map(|step| step * (points.len() - 1) / (limit - 4));
    even.chain(extremes).chain(first_not_finite).sorted().dedup().map(|at| points[at]).collect()
}

fn six_digits(value: f64) -> f64 {
    format!("{value:.5e}").parse().unwrap_or(value)
}

/// Writes a whole step as an integer, because `100` is shorter than `100.0`.
fn compact_step(step: f64) -> Json {
    if step == (step as i64) as f64 { (step as i64).into() } else { step.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thinned_curve_keeps_its_ends_its_extremes_and_where_it_diverged() {
        let mut points = (0..1000).map(|step| (f64::from(step), 1.0)).collect_vec();
        (points[333].1, points[444].1, points[777].1) = (0.1, 9.0, f64::NAN);
        let steps = downsample(&points, MIN_POINTS_PER_CURVE).iter().map(|&(step, _)| step as usize).collect_vec();
        assert_eq!(steps.len(), MIN_POINTS_PER_CURVE);
        assert!([0, 333, 444, 777, 999].iter().all(|step| steps.contains(step)) && steps.is_sorted(), "{steps:?}");
    }
}
