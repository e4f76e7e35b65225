//! Extremely randomised regression trees, on the ranks of keys' values.
//!
//! Ranks make a logarithmic scale the same as a linear one, and trees need no order among choices.

use itertools::Itertools;

use crate::analysis::search::Random;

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
