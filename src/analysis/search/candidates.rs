//! Looks for the points that score highest.

use super::problem::Dimension;
use super::random::Random;

/// The first round has this many candidates from the whole space, and twice as many near the leaders. Each later round
/// has this many.
const ROUND: usize = 32;
/// How far the candidates of each later round lie from the best three so far.
const SPREADS: [f64; 4] = [0.4, 0.25, 0.15, 0.07];

/// Returns points, best first. They are drawn from the whole space and near `leaders`, and then near the best of those.
pub fn search(
    dimensions: &[Dimension],
    leaders: &[&[f64]],
    random: &mut Random,
    score: impl Fn(&[f64]) -> f64,
) -> Vec<Vec<f64>> {
    let mut pool: Vec<(f64, Vec<f64>)> = Vec::new();
    for i in 0..3 * ROUND {
        let point = if i < ROUND {
            dimensions.iter().map(|&dimension| draw(dimension, random)).collect()
        } else {
            near(dimensions, leaders[i % leaders.len()], 0.25, random)
        };
        pool.push((score(&point), point));
    }
    for spread in SPREADS {
        pool.sort_by(|a, b| b.0.total_cmp(&a.0));
        for i in 0..ROUND {
            let point = near(dimensions, &pool[i % 3].1, spread, random);
            pool.push((score(&point), point));
        }
    }
    pool.sort_by(|a, b| b.0.total_cmp(&a.0));
    pool.dedup_by(|a, b| a.1 == b.1);
    // Neighbours often round to one config, so the list reaches further down as it goes.
    pool.into_iter()
        .enumerate()
        .filter(|(place, _)| place % (1 + place / 16) == 0)
        .map(|(_, (_, point))| point)
        .collect()
}

pub fn draw(dimension: Dimension, random: &mut Random) -> f64 {
    match dimension {
        Dimension::Ordered => random.uniform(),
        Dimension::Choice(count) => random.below(count) as f64,
    }
}

/// Returns a point of the space that differs from `centre` in about half of its coordinates. `centre` may lie outside.
fn near(dimensions: &[Dimension], centre: &[f64], spread: f64, random: &mut Random) -> Vec<f64> {
    let surely_moved = random.below(dimensions.len());
    let mut point = Vec::with_capacity(dimensions.len());
    for (i, (&dimension, &old)) in dimensions.iter().zip(centre).enumerate() {
        let moves = i == surely_moved || random.uniform() < 0.4;
        point.push(match dimension {
            _ if old.is_nan() => draw(dimension, random),
            Dimension::Ordered if moves => (old.clamp(0.0, 1.0) + spread * random.normal()).clamp(0.0, 1.0),
            Dimension::Ordered => old.clamp(0.0, 1.0),
            Dimension::Choice(count) if old >= count as f64 || (moves && random.uniform() < 0.5) => {
                draw(dimension, random)
            }
            Dimension::Choice(_) => old,
        });
    }
    point
}
