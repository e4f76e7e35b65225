//! Makes runs from configs that were chosen outside the sweep file.

use std::sync::Arc;

use super::derived::late_keys;
use super::identity::Hasher;
use super::needs::Needs;
use super::run::Run;
use crate::model::error::Diagnostic;
use crate::planner::load::AddedRun;
use crate::planner::spec::Spec;

/// A run gets the id that it would have if the sweep file made that config, so history knows it either way.
pub fn expand_added(spec: &Spec, added: AddedRun) -> Result<Run, Diagnostic> {
    let AddedRun { index, variant: position, config, draw, fraction } = added;
    let variant = spec.variants.get(position).ok_or_else(|| {
        Diagnostic::error(format!("the sweep has no override {position}")).hint("overrides are counted from 0")
    })?;
    let config = Arc::new(config);
    let (scope, mut needs) = (variant.scope(&config), Needs::new(variant));
    let (id, _) = Hasher::new(spec, variant, &late_keys(variant, &config)).hash(&config);
    let measured = fraction.filter(|_| variant.has_auto_fraction);
    let (fraction, seconds) = (measured.unwrap_or(needs.fraction(&scope)?), needs.seconds(&scope)?);
    Ok(Run { index, id, variant: position, config, fraction, seconds, is_added: true, draw })
}
