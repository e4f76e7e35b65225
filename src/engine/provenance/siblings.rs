//! What sets a launch apart from the one of its sweep before it.

use super::comparison::change_of_only;
use super::launched::load_recipe;
use crate::model::run::Header;
use crate::planner::recorded::{Change, changes};

pub struct Novelty {
    pub previous_id: String,
    pub has_other_code: bool,
    /// It is `None` if either recipe is out of reach.
    pub settings: Option<Vec<Change>>,
}

/// `first_recipe` returns that of a launch's first batch.
pub fn novelty(previous: &Header, launch: &Header, first_recipe: impl Fn(&Header) -> Option<String>) -> Novelty {
    let settings = || {
        let (old, new) = (first_recipe(previous)?, first_recipe(launch)?);
        let mut found =
            if old == new { Vec::new() } else { changes(&load_recipe(&old).ok()?, &load_recipe(&new).ok()?) };
        found.extend(change_of_only(&previous.about.only, &launch.about.only));
        Some(found)
    };
    Novelty { previous_id: previous.id.clone(), has_other_code: previous.code != launch.code, settings: settings() }
}
