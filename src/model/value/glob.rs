//! Patterns over dotted keys, as in `ignore` and `args.omit`.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

/// `*` also crosses dots, and a pattern that matches a table matches all beneath it.
#[derive(Clone, Debug, Default)]
pub struct KeyGlobs {
    patterns: GlobSet,
    keys: Vec<String>,
}

impl KeyGlobs {
    pub fn new<'a>(written: impl IntoIterator<Item = &'a str>) -> Result<Self, globset::Error> {
        let (mut patterns, mut keys) = (GlobSetBuilder::new(), Vec::new());
        for pattern in written {
            if pattern.contains(['*', '?', '[', '{', '\\']) {
                patterns.add(GlobBuilder::new(pattern).backslash_escape(true).build()?);
            } else {
                keys.push(pattern.to_owned());
            }
        }
        Ok(Self { patterns: patterns.build()?, keys })
    }

    /// These patterns, and also exactly `keys`.
    pub fn with_keys(mut self, keys: impl IntoIterator<Item = String>) -> Self {
        self.keys.extend(keys);
        self
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty() && self.keys.is_empty()
    }

    pub fn matches(&self, dotted: &str) -> bool {
        let is_match = |key: &str| {
            self.keys.iter().any(|own| own == key) || (!self.patterns.is_empty() && self.patterns.is_match(key))
        };
        let parents = dotted.match_indices('.').map(|(at, _)| &dotted[..at]);
        !self.is_empty() && parents.chain([dotted]).any(is_match)
    }
}
