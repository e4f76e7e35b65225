//! Tracks which top-level keys hold a mistake. A wrong setting is left out, so a check that needs it would only report
//! a follow-on error.

use super::file::File;
use super::read::Reader;
use crate::model::error::{Diagnostics, nearest};
use crate::planner::document::{Content, Node};
use crate::planner::expr::Scope;

const CONFIG_KEYS: [&str; 10] =
    ["after", "base", "extends", "grid", "zip", "random", "derived", "where", "overrides", "profiles"];

/// The keys with a mistake. An unknown key counts as the one that it is nearest to, and as `None` if it could mean
/// anything.
#[derive(Default)]
pub struct Flaws(Vec<Option<&'static str>>);

impl Flaws {
    /// Reads each key again, by itself.
    pub fn find(root: &Node, scope: &Scope) -> Self {
        let is_flawed = |(key, node): &(&String, &Node)| {
            let alone = Content::Table([((*key).clone(), (*node).clone())].into_iter().collect());
            let diagnostics = &mut Diagnostics::default();
            Reader { scope, top_level_keys: File::KEYS, diagnostics }
                .read::<File>(&Node::new(alone, root.span.clone()));
            diagnostics.errors() > 0
        };
        let known = || File::KEYS.iter().copied();
        let meant = |key: &str| known().find(|known| *known == key).or_else(|| nearest(key, known()));
        Self(root.entries().into_iter().flatten().filter(is_flawed).map(|(key, _)| meant(key)).collect())
    }

    pub fn affect(&self, keys: &[&str]) -> bool {
        self.0.iter().flatten().any(|key| keys.contains(key))
    }

    /// Returns whether a key that decides the configs has a mistake. An unknown key may be meant as one, so it counts
    /// too.
    pub fn affect_configs(&self) -> bool {
        self.affect(&CONFIG_KEYS) || self.0.contains(&None)
    }

    /// Runs a step that looks at `keys` together, and drops what it has to say if one of them has a mistake.
    pub fn suppress_follow_on_errors<T>(
        &self,
        keys: &[&str],
        diagnostics: &mut Diagnostics,
        step: impl FnOnce(&mut Diagnostics) -> T,
    ) -> T {
        if self.affect(keys) { step(&mut Diagnostics::default()) } else { step(diagnostics) }
    }
}
