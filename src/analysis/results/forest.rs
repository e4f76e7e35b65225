//! Extremely randomised regression trees, on the ranks of keys' values.
//!
//! Ranks make a logarithmic scale the same as a linear one, and trees need no order among choices.

use itertools::Itertools;

use crate::analysis::search::Random;
use crate::model::value::Value;
use crate::model::value::text::cell;
use crate::planner::spec::metrics::Goal;

/// A node with fewer samples is not split.
const LEAST_TO_SPLIT: usize = 4;
/// How many random splits are tried for each feature at a node.
const TRIES: usize = 2;

/// One key, as the trees see it.
pub struct Feature {
    /// For each sample, the position of its value among the key's distinct values.
    pub levels: Vec<usize>,
    pub is_ordered: bool,
}

impl Feature {
    /// A key is ordered if most of its distinct values are numbers. Its other values then come after those.
    pub fn of<'a>(values: impl Iterator<Item = Option<&'a Value>>) -> Self {
        let values =
            values.map(|value| (value.and_then(Value::as_number).unwrap_or(f64::NAN), cell(value))).collect_vec();
        let order =
            |one: &&(f64, String), other: &&(f64, String)| Goal::Min.order(one.0, other.0).then(one.1.cmp(&other.1));
        let distinct = values.iter().sorted_by(order).dedup_by(|one, other| order(one, other).is_eq()).collect_vec();
        Self {
            levels: values.iter().map(|value| distinct.partition_point(|other| order(other, &value).is_lt())).collect(),
            is_ordered: 2 * distinct.iter().filter(|(number, _)| !number.is_nan()).count() > distinct.len(),
        }
    }
}

pub enum Tree {
    Leaf(f64),
    Branch { feature: usize, split: Split, sides: Box<[Tree; 2]> },
}

pub enum Split {
    Above(usize),
    Among(Vec<usize>),
}

impl Split {
    /// Returns a split that has some of `samples` on each side, unless they all have the same level.
    fn random(feature: &Feature, samples: &[usize], random: &mut Random) -> Option<Self> {
        let levels = samples.iter().map(|&sample| feature.levels[sample]);
        if feature.is_ordered {
            let (low, high) = levels.minmax().into_option()?;
            return (low < high).then(|| Self::Above(low + random.below(high - low)));
        }
        let mut present = levels.sorted_unstable().dedup().collect_vec();
        if present.len() < 2 {
            return None;
        }
        random.shuffle(&mut present);
        present.truncate(1 + random.below(present.len() - 1));
        present.sort_unstable();
        Some(Self::Among(present))
    }

    fn side(&self, level: usize) -> usize {
        usize::from(match self {
            Self::Above(limit) => level > *limit,
            Self::Among(levels) => levels.binary_search(&level).is_ok(),
        })
    }

    /// Returns a number that is higher the less squared error the split leaves.
    fn quality(&self, feature: &Feature, targets: &[f64], samples: &[usize]) -> f64 {
        let (mut sums, mut counts) = ([0.0; 2], [0.0; 2]);
        for &sample in samples {
            let side = self.side(feature.levels[sample]);
            sums[side] += targets[sample];
            counts[side] += 1.0;
        }
        sums[0] * sums[0] / counts[0] + sums[1] * sums[1] / counts[1]
    }
}

impl Tree {
    pub fn grow(features: &[Feature], targets: &[f64], samples: &[usize], random: &mut Random) -> Self {
        let leaf = Self::Leaf(samples.iter().map(|&sample| targets[sample]).sum::<f64>() / samples.len() as f64);
        if samples.len() < LEAST_TO_SPLIT || samples.iter().map(|&sample| targets[sample]).all_equal() {
            return leaf;
        }
        // Keys that move together split equally well, and the first must not always win.
        let mut tries = (0..features.len()).cycle().take(TRIES * features.len()).collect_vec();
        random.shuffle(&mut tries);
        let splits = tries.into_iter().filter_map(|feature| {
            let split = Split::random(&features[feature], samples, random)?;
            Some((split.quality(&features[feature], targets, samples), feature, split))
        });
        let Some((_, feature, split)) = splits.max_by(|one, other| one.0.total_cmp(&other.0)) else { return leaf };
        let parts: (Vec<_>, Vec<_>) =
            samples.iter().partition(|&&sample| split.side(features[feature].levels[sample]) == 0);
        let sides = [parts.0, parts.1].map(|part| Self::grow(features, targets, &part, random));
        Self::Branch { feature, split, sides: Box::new(sides) }
    }

    /// `level_of` gives a feature's level.
    pub fn predict(&self, level_of: &impl Fn(usize) -> usize) -> f64 {
        match self {
            Self::Leaf(mean) => *mean,
            Self::Branch { feature, split, sides } => sides[split.side(level_of(*feature))].predict(level_of),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_become_ranks_whatever_their_scale_and_words_have_no_order() {
        let of = |values: &[Option<Value>]| {
            let feature = Feature::of(values.iter().map(Option::as_ref));
            (feature.levels, feature.is_ordered)
        };
        let number = |number: f64| Some(Value::Float(number));
        assert_eq!(of(&[number(10.0), number(1e-9), None, number(9.0), number(10.0)]), (vec![2, 0, 3, 1, 2], true));
        assert_eq!(of(&[Some("sgd".into()), number(1.0), Some("adam".into())]), (vec![2, 0, 1], false));
    }
}
