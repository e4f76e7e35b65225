//! Patterns over dotted keys, as in `ignore` and `args.omit`.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

/// A set of patterns. A `*` also matches dots, and a pattern that matches a table matches every key beneath it.
#[derive(Clone, Debug, Default)]
pub struct KeyGlobs {
    patterns: GlobSet,
    literal_keys: Vec<String>,
}

impl KeyGlobs {
    pub fn new<'a>(written: impl IntoIterator<Item = &'a str>) -> Result<Self, globset::Error> {
        let (mut patterns, mut literal_keys) = (GlobSetBuilder::new(), Vec::new());
        for pattern in written {
            if pattern.contains(['*', '?', '[', '{', '\\']) {
                patterns.add(GlobBuilder::new(pattern).backslash_escape(true).build()?);
            } else {
                literal_keys.push(pattern.to_owned());
            }
        }
        Ok(Self { patterns: patterns.build()?, literal_keys })
    }

    /// Adds `keys`, which match literally even if they hold a wildcard character.
    pub fn with_keys(mut self, keys: impl IntoIterator<Item = String>) -> Self {
        self.literal_keys.extend(keys);
        self
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty() && self.literal_keys.is_empty()
    }

    /// Returns whether a pattern matches the key `dotted` or one of its parents.
    pub fn matches(&self, dotted: &str) -> bool {
        let is_match = |key: &str| {
            self.literal_keys.iter().any(|literal| literal == key)
                || (!self.patterns.is_empty() && self.patterns.is_match(key))
        };
        let parents = dotted.match_indices('.').map(|(at, _)| &dotted[..at]);
        !self.is_empty() && parents.chain([dotted]).any(is_match)
    }
}
