//! Where a key's values come from, in any override.

use crate::model::value::KeyPath;
use crate::planner::plan::Plan;

pub fn is_derived(plan: &Plan, key: &KeyPath) -> bool {
    plan.spec.variants.iter().flat_map(|variant| &variant.derived).any(|derived| derived.path == *key)
}

pub fn is_drawn(plan: &Plan, key: &KeyPath) -> bool {
    plan.spec.variants.iter().flat_map(|variant| &variant.random).any(|drawn| drawn.path == *key)
}
