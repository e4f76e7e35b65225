//! Chooses the next config.

use super::candidates;
use super::gaussian_process::GaussianProcess;
use super::observations::Observations;
use super::problem::{Dimension, Problem};
use super::random::Random;

/// The model is used once this many trials have a value.
const FIRST_DRAWS: usize = 6;
/// With early stopping, this share of the trials is drawn at random. Most of them stop at the first check, so they
/// cost little, and they find what the model would not look for.
const DRAWN_SHARE: f64 = 0.6;
/// Candidates are sought around this many of the best trials.
const LEADERS: usize = 5;
/// How strongly suggestions are drawn to the base config. It is divided by the number of trials, so it fades.
const PULL: f64 = 30.0;

#[derive(Clone, Debug, PartialEq)]
pub enum Suggestion {
    /// Take the next plain random draw, and record it as not modelled.
    Draw,
    /// As `Draw`, but because the fit failed, which the user should be told.
    FitFailed,
    /// Candidates, best first, and more diverse towards the end. Take the first that is new and allowed once it is
    /// rounded, and record it as modelled. If there is none, draw at random.
    Points(Vec<Vec<f64>>),
}

/// Add each suggestion as a running trial before asking for the next, since the number of trials seeds the draws.
pub fn suggest(problem: &Problem<'_>) -> Suggestion {
    let mut random = Random::new(problem.seed, problem.trials.len());
    if problem.dimensions.is_empty() || (!problem.shares().is_empty() && random.uniform() < DRAWN_SHARE) {
        return Suggestion::Draw;
    }
    let observations = Observations::of(problem);
    let count = observations.ranking.len();
    if count < FIRST_DRAWS {
        return Suggestion::Draw;
    }
    let Some(model) = GaussianProcess::fit(problem, &observations) else { return Suggestion::FitFailed };
    let leaders: Vec<&[f64]> =
        observations.ranking.iter().take(LEADERS).map(|&i| &problem.trials[i].point[..]).collect();
    let score = |point: &[f64]| model.log_gain(point) - PULL / count as f64 * distance_to_base(problem, point);
    Suggestion::Points(candidates::search(problem.dimensions, &leaders, &mut random, score))
}

/// Returns the squared distance, in the coordinates of the base that are known.
fn distance_to_base(problem: &Problem<'_>, point: &[f64]) -> f64 {
    let mut sum = 0.0;
    for ((dimension, base), own) in problem.dimensions.iter().zip(problem.base.unwrap_or_default()).zip(point) {
        sum += match dimension {
            _ if base.is_nan() => 0.0,
            Dimension::Ordered => (own - base) * (own - base),
            Dimension::Choice(_) => 0.1 * f64::from(own != base),
        };
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::super::checks::{Checks, Pace};
    use super::super::trial::{Outcome, Trial};
    use super::*;

    const LINE: [Dimension; 1] = [Dimension::Ordered];
    const MIXED: [Dimension; 3] = [Dimension::Ordered, Dimension::Ordered, Dimension::Choice(4)];

    fn problem<'a>(dimensions: &'a [Dimension], trials: &'a [Trial]) -> Problem<'a> {
        Problem { dimensions, trials, checks: None, base: None, seed: 1 }
    }

    fn trial(point: &[f64], outcome: Outcome) -> Trial {
        Trial { point: point.to_vec(), is_modelled: false, curve: Vec::new(), outcome }
    }

    fn points(problem: &Problem<'_>) -> Vec<Vec<f64>> {
        match suggest(problem) {
            Suggestion::Points(points) => points,
            other => panic!("the model was not used: {other:?}"),
        }
    }

    fn log_gain(problem: &Problem<'_>, point: &[f64]) -> f64 {
        GaussianProcess::fit(problem, &Observations::of(problem)).unwrap().log_gain(point)
    }

    /// Adds `count` trials, one after the other.
    fn extend(dimensions: &[Dimension], trials: &mut Vec<Trial>, count: usize, outcome: impl Fn(&[f64]) -> Outcome) {
        for _ in 0..count {
            let point = match suggest(&problem(dimensions, trials)) {
                Suggestion::Points(points) => points.into_iter().find(|new| trials.iter().all(|old| old.point != *new)),
                _ => None,
            };
            let point = point.unwrap_or_else(|| drawn(dimensions, trials.len()));
            trials.push(trial(&point, outcome(&point)));
        }
    }

    fn drawn(dimensions: &[Dimension], number: usize) -> Vec<f64> {
        let mut random = Random::new(99, number);
        dimensions.iter().map(|&dimension| candidates::draw(dimension, &mut random)).collect()
    }

    /// Its lowest point is (0.3, 0.6) with choice 2.
    fn bowl(point: &[f64]) -> f64 {
        let (x, y) = (point[0] - 0.3, point[1] - 0.6);
        x * x + y * y + if point[2] == 2.0 { 0.0 } else { 0.1 }
    }

    fn drawn_from_the_bowl(count: usize) -> Vec<Trial> {
        let finished = |point: Vec<f64>| trial(&point, Outcome::Finished(bowl(&point)));
        (0..count).map(|number| finished(drawn(&MIXED, number))).collect()
    }

    #[test]
    fn a_search_finds_an_optimum_inside_the_space_and_its_choice() {
        let mut trials = Vec::new();
        extend(&MIXED, &mut trials, 30, |point| Outcome::Finished(bowl(point)));
        // As many random draws come this close about once in twenty times.
        assert!(trials.iter().any(|trial| bowl(&trial.point) < 0.002));
    }

    #[test]
    fn a_search_does_not_keep_returning_to_what_diverges_or_fails() {
        for broken in [Outcome::Finished(f64::NAN), Outcome::Failed] {
            let mut trials = Vec::new();
            extend(&LINE, &mut trials, 50, |x| if x[0] > 0.7 { broken } else { Outcome::Finished(-x[0]) });
            assert!(trials[25..].iter().filter(|trial| trial.point[0] <= 0.7).count() > 15);
            assert!(trials.iter().any(|trial| (0.68..=0.7).contains(&trial.point[0])));
        }
    }

    #[test]
    fn extreme_values_equal_values_and_equal_configs_do_not_break_the_model() {
        let history = |result: &dyn Fn(usize) -> (f64, f64)| -> Vec<Trial> {
            (0..20).map(result).map(|(x, value)| trial(&[x], Outcome::Finished(value))).collect()
        };
        let extreme = history(&|i| (i as f64 / 20.0, [0.3, 0.4, 1e308, f64::INFINITY][i / 5]));
        let equal = history(&|i| (i as f64 / 20.0, 1.0));
        let close = history(&|i| (0.5 + 1e-12 * i as f64, i as f64));
        for trials in [&extreme, &equal, &close] {
            assert!(points(&problem(&LINE, trials)).iter().all(|point| (0.0..=1.0).contains(&point[0])));
        }
        assert!(points(&problem(&LINE, &extreme))[0][0] < 0.25);
    }

    #[test]
    fn workers_that_start_together_get_different_configs() {
        assert_eq!(suggest(&problem(&MIXED, &vec![trial(&[0.5, 0.5, 0.0], Outcome::Running); 15])), Suggestion::Draw);
        let mut trials = drawn_from_the_bowl(30);
        for _ in 0..16 {
            let point = points(&problem(&MIXED, &trials)).remove(0);
            assert!(trials.iter().all(|old| old.point != point), "{point:?}");
            let gain_before = log_gain(&problem(&MIXED, &trials), &point);
            trials.push(trial(&point, Outcome::Running));
            assert!(log_gain(&problem(&MIXED, &trials), &point) < gain_before);
        }
    }

    #[test]
    fn runs_outside_an_edited_space_teach_the_model_and_no_suggestion_leaves_the_space() {
        // The first range was narrowed to its upper half, a choice was added, and another removed. Some runs lack a key.
        let mut trials = drawn_from_the_bowl(30);
        for (number, Trial { point, .. }) in trials.iter_mut().enumerate() {
            point[0] = 2.0 * point[0] - 1.0;
            point[1] = if number % 10 == 0 { f64::NAN } else { point[1] };
            point[2] = if point[2] == 3.0 { f64::NAN } else { point[2] };
        }
        let points = points(&problem(&MIXED, &trials));
        assert!(points[0][0] < 0.1 && (points[0][1] - 0.6).abs() < 0.25, "{:?}", points[0]);
        for point in points {
            assert!(point[..2].iter().all(|x| (0.0..=1.0).contains(x)) && [0.0, 1.0, 2.0, 3.0].contains(&point[2]));
        }
    }

    #[test]
    fn the_base_draws_suggestions_to_it() {
        let trials: Vec<_> = (0..6).map(|i| trial(&[0.45 + 0.02 * f64::from(i)], Outcome::Finished(1.0))).collect();
        for base in [0.1, 0.9] {
            let point = &points(&Problem { base: Some(&[base]), ..problem(&LINE, &trials) })[0];
            assert!((point[0] - base).abs() < 0.15, "{point:?}");
        }
    }

    /// A steerer on another platform must go on as this one would. A deliberate change to the model changes these bits,
    /// and the benchmark's figures with them.
    #[test]
    fn a_suggestion_has_the_same_bits_everywhere() {
        let mut trials = drawn_from_the_bowl(21);
        for (number, trial) in trials.iter_mut().enumerate() {
            let value = bowl(&trial.point);
            trial.curve = vec![(0.02, value + 0.5), (0.06, value + 0.2), (1.0, value)];
            trial.curve.truncate(1 + number % 3);
            trial.outcome = [Outcome::Pruned, Outcome::Running, trial.outcome][number % 3];
        }
        let checks = Checks::new(1.0 / 3.0, 0.0, Pace::default());
        let with_seed = |seed| Problem { checks: Some(&checks), seed, ..problem(&MIXED, &trials) };
        let problem = (0..20).map(with_seed).find(|problem| suggest(problem) != Suggestion::Draw).unwrap();
        let point = &points(&problem)[0];
        let gain = log_gain(&problem, point);
        let bits = [0x3fd3_e530_774b_aa3a, 0x3fe3_b523_931f_fbc3, 0x4000_0000_0000_0000, 0xc005_e3a1_7c0a_ce29];
        assert_eq!([point[0], point[1], point[2], gain].map(f64::to_bits), bits);
    }
}
