//! Describes which keys matter to a metric.

use itertools::Itertools;
use serde_json::{Value as Json, json};

use super::keys::Key;
use crate::analysis::results::{Feature, Importance, LEAST_CONFIGS, Means, Results, Row, importances};

/// The keys that could matter, and the configs that tell.
pub struct Tuned<'a> {
    keys: Vec<&'a Key>,
    /// The positions of each config's runs.
    configs: Vec<Vec<usize>>,
}

impl<'a> Tuned<'a> {
    /// Seeds of one config count once, or the model would know a config from its other seeds. A derived key is left
    /// out, since it would take a part of what is due to its sources.
    pub fn new(
        results: &Results,
        keys: &'a [Key],
        means: Option<&Means<'_>>,
        position: impl Fn(&Row) -> usize,
    ) -> Self {
        let (configs, averaged) = match means {
            None => ((0..results.rows.len()).map(|run| vec![run]).collect(), Vec::new()),
            Some(means) => (
                means
                    .groups
                    .iter()
                    .map(|group| group.rows.iter().map(|row| position(row)).collect())
                    .sorted()
                    .collect(),
                results.keys.iter().filter(|key| !means.keys.contains(key)).map(ToString::to_string).collect(),
            ),
        };
        Self { keys: keys.iter().filter(|key| !key.is_derived && !averaged.contains(&key.name)).collect(), configs }
    }

    /// `scores` has one for each run. `keys` is null if too few configs have one, and all is null for a single key.
    pub fn describe(&self, scores: &[Option<f64>]) -> Json {
        if self.keys.len() < 2 {
            return Json::Null;
        }
        let mean_score = |runs: &Vec<usize>| {
            let own = runs.iter().filter_map(|&run| scores[run]).collect_vec();
            (!own.is_empty()).then(|| (runs[0], own.iter().sum::<f64>() / own.len() as f64))
        };
        let (runs, scores): (Vec<usize>, Vec<f64>) = self.configs.iter().filter_map(mean_score).unzip();
        let feature = |key: &&Key| Feature::of(runs.iter().map(|&run| key.value_of(run)));
        let describe = |(key, importance): (&&Key, Importance)| {
            json!({
                "name": key.name,
                "share": importance.share,
                "margin": importance.margin,
                "isClear": importance.is_clear(),
                "isNegligible": importance.is_negligible(),
            })
        };
        let found = importances(&self.keys.iter().map(feature).collect_vec(), &scores);
        json!({
            "configs": scores.len(),
            "least": LEAST_CONFIGS,
            "explained": found.as_ref().map(|found| found.explained),
            "keys": found.map(|found| self.keys.iter().zip(found.of_features).map(describe).collect_vec()),
        })
    }
}
