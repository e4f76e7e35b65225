//! Where a key's values come from, in any override.

use crate::model::value::KeyPath;
use crate::planner::plan::Plan;
use crate::planner::spec::parents_name;

/// A parent's name counts too, since it follows from that parent's keys.
pub fn is_derived(plan: &Plan, key: &KeyPath) -> bool {
    let mut derived = plan.spec.overrides().iter().flat_map(|variant| &variant.derived);
    derived.any(|derived| derived.path == *key) || (plan.spec.parents.is_some() && *key == parents_name())
}

pub fn is_from_parents(plan: &Plan, key: &KeyPath) -> bool {
    plan.spec.keys_of_parents().iter().any(|own| own.overlaps(key))
}

pub fn is_drawn(plan: &Plan, key: &KeyPath) -> bool {
    plan.spec.overrides().iter().flat_map(|variant| &variant.random).any(|drawn| drawn.path == *key)
}
