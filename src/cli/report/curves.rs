//! Learning curves, cut down so that the page stays small enough to mail.

use itertools::Itertools;
use serde_json::{Map, Value as Json, json};

use super::number::number;
use crate::analysis::results::{Results, Row};

/// For all metrics together. A point takes about 15 bytes.
const MAX_POINTS: usize = 250_000;
/// With fewer, a curve loses its shape, so the worst runs lose theirs instead.
const MIN_POINTS_OF_A_CURVE: usize = 24;

/// The curves by their runs' positions, and how many found no room. The rows are ranked by `metric`.
pub fn describe(results: &Results, metric: usize, position: impl Fn(&Row) -> usize) -> (Map<String, Json>, usize) {
    let series = results.rows.iter().filter_map(|row| Some((row, row.series.get(metric)?)));
    let series = series.filter(|(_, series)| !series.points.is_empty()).collect_vec();
    let mut room = MAX_POINTS / results.metrics.len();
    let each = (room / series.len().max(1)).max(MIN_POINTS_OF_A_CURVE);
    let curves = series.iter().map_while(|(row, series)| {
        let points = thin(&series.points, each);
        room = room.checked_sub(points.len())?;
        let curve = json!({
            "axis": series.axis,
            "steps": points.iter().map(|&(step, _)| plain_step(step)).collect_vec(),
            "values": points.iter().map(|&(_, value)| number(six_digits(value))).collect_vec(),
        });
        Some((position(row).to_string(), curve))
    });
    let curves: Map<_, _> = curves.collect();
    let left_out = series.len() - curves.len();
    (curves, left_out)
}

/// At most `most` points: some at even steps from the first to the last, the extremes, and where it stops being finite.
fn thin(points: &[(f64, f64)], most: usize) -> Vec<(f64, f64)> {
    if points.len() <= most {
        return points.to_vec();
    }
    let finite = (0..points.len()).filter(|&at| points[at].1.is_finite());
    let extremes = finite.minmax_by(|&one, &other| points[one].1.total_cmp(&points[other].1)).into_option();
    let marked = extremes.into_iter().flat_map(<[usize; 2]>::from);
    let lost = points.iter().position(|(_, value)| !value.is_finite());
    let even = (0..most - 3).map(|step| step * (points.len() - 1) / (most - 4));
    even.chain(marked).chain(lost).sorted().dedup().map(|at| points[at]).collect()
}

fn six_digits(value: f64) -> f64 {
    format!("{value:.5e}").parse().unwrap_or(value)
}

/// `100` is shorter than `100.0`.
fn plain_step(step: f64) -> Json {
    if step == (step as i64) as f64 { (step as i64).into() } else { step.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thinned_curve_keeps_its_ends_its_extremes_and_where_it_diverged() {
        let mut points = (0..1000).map(|step| (f64::from(step), 1.0)).collect_vec();
        (points[333].1, points[444].1, points[777].1) = (0.1, 9.0, f64::NAN);
        let steps = thin(&points, MIN_POINTS_OF_A_CURVE).iter().map(|&(step, _)| step as usize).collect_vec();
        assert_eq!(steps.len(), MIN_POINTS_OF_A_CURVE);
        assert!([0, 333, 444, 777, 999].iter().all(|step| steps.contains(step)) && steps.is_sorted(), "{steps:?}");
    }
}
