//! Puts finished and pruned runs on one scale.
//!
//! A pruned run's last value is from early in training, so it cannot be set beside a final one. Nor does being pruned
//! make it worse than every finished run, since a search gets harder to survive as it goes. So two runs are compared
//! at the last point of training that both have reached.

use std::cmp::Ordering;

use itertools::Itertools;

use super::table::{Results, Row};
use crate::analysis::search::Random;
use crate::planner::spec::metrics::Goal;

/// Each run is compared with this many others at most.
const MOST_RIVALS: usize = 200;

/// Returns for each row the share of the other runs that it beats. Only runs that succeeded or were pruned have one.
pub fn scores(results: &Results, metric: usize, lengths: &[Option<f64>]) -> Vec<Option<f64>> {
    scores_of(&results.rows, metric, results.metrics[metric].1.goal, lengths)
}

fn scores_of(rows: &[Row], metric: usize, goal: Goal, lengths: &[Option<f64>]) -> Vec<Option<f64>> {
    let runs = rows.iter().zip(lengths).map(|(row, length)| Contender::of(row, metric, *length)).collect_vec();
    let mut rivals = runs.iter().flatten().collect_vec();
    // Every nth run of a grid could all have the same value of a key.
    Random::new(0, 0).shuffle(&mut rivals);
    rivals.truncate(MOST_RIVALS);
    let score = |run: &Contender| {
        let points = rivals.iter().filter_map(|rival| run.values_beside(rival)).map(|(own, other)| {
            match goal.order(own, other) {
                Ordering::Less => 1.0,
                Ordering::Equal => 0.5,
                Ordering::Greater => 0.0,
            }
        });
        let (sum, count) = points.fold((0.0, 0.0), |(sum, count), point| (sum + point, count + 1.0));
        // A run always ties with itself, which says nothing.
        (count > 1.0).then(|| sum / count)
    };
    runs.iter().map(|run| score(run.as_ref()?)).collect()
}

struct Contender {
    /// Shares of its full length, each with a value.
    curve: Vec<(f64, f64)>,
    /// The share at which it ended, which is infinite if it finished, and its value there.
    end: (f64, f64),
}

impl Contender {
    fn of(row: &Row, metric: usize, length: Option<f64>) -> Option<Self> {
        let as_share = |&(step, value): &(f64, f64)| (step / length.unwrap_or(1.0), value);
        let curve = row.series[metric].points.iter().map(as_share).collect_vec();
        let end = match row.pruned {
            None if row.has_succeeded() => (f64::INFINITY, row.values[metric]?),
            None => return None,
            Some(pruned) => match curve.last() {
                Some(last) => *last,
                None if metric == 0 => as_share(&(pruned.step?, pruned.value?)),
                None => return None,
            },
        };
        Some(Self { curve, end })
    }

    /// Returns its first value at or after `share`, which is not past its end.
    fn value_at(&self, share: f64) -> Option<f64> {
        if share == self.end.0 {
            return Some(self.end.1);
        }
        self.curve.get(self.curve.partition_point(|(own, _)| *own < share)).map(|(_, value)| *value)
    }

    fn values_beside(&self, other: &Self) -> Option<(f64, f64)> {
        let share = self.end.0.min(other.end.0);
        self.value_at(share).zip(other.value_at(share))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::results::table::tests::row;
    use crate::model::run::State::{Failed, Pruned, Running, Succeeded};

    #[test]
    fn a_pruned_run_is_compared_at_the_step_that_it_reached() {
        let rows = [
            row(Succeeded, &[5.0, 3.0, 1.0]),
            row(Pruned, &[6.0]),
            // It ends below the pruned run's last value, but was behind it.
            row(Succeeded, &[9.0, 7.0, 4.0]),
            row(Pruned, &[f64::NAN]),
            row(Failed, &[0.0]),
            row(Running, &[0.0]),
            row(Pruned, &[]),
        ];
        let expected = [Some(0.875), Some(0.625), Some(0.375), Some(0.125), None, None, None];
        assert_eq!(scores_of(&rows, 0, Goal::Min, &[Some(3.0); 7]), expected);
    }

    #[test]
    fn runs_of_different_lengths_are_compared_at_the_same_share() {
        let rows = [row(Pruned, &[1.0, 2.0, 3.0, 4.0]), row(Succeeded, &[3.0, 9.0])];
        assert_eq!(scores_of(&rows, 0, Goal::Max, &[Some(8.0), Some(2.0)]), [Some(0.75), Some(0.25)]);
    }
}
