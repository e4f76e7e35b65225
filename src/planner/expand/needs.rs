//! A run's share of a node and its expected length.

use crate::model::error::{Diagnostic, Diagnostics};
use crate::model::value::{Value, text};
use crate::planner::expr::Scope;
use crate::planner::pack::{Fraction, simplest_fraction};
use crate::planner::spec::{At, Formula, Seconds, Variant};

/// A container supervises its runs with shell processes, which sets a limit on their number.
const MAX_RUNS_PER_CONTAINER: u64 = 1000;

pub struct Needs<'a> {
    variant: &'a Variant,
    /// Neighbouring runs nearly always ask for the same share, and finding its ratio takes a search.
    last: Option<(Value, Fraction)>,
}

impl<'a> Needs<'a> {
    pub fn new(variant: &'a Variant) -> Self {
        Self { variant, last: None }
    }

    pub fn fraction(&mut self, scope: &Scope) -> Result<Fraction, Diagnostic> {
        if self.variant.has_auto_fraction {
            // The first run gets one GPU and not all of them, so that it trains as the later ones will.
            return Ok(Fraction::new(1, self.variant.shape.resources.gpu.max(1).into()));
        }
        let Some(formula) = &self.variant.node_fraction else { return Ok(Fraction::from(1)) };
        let value = formula.eval(scope)?;
        if let Some((_, fraction)) = self.last.as_ref().filter(|(last, _)| *last == value) {
            return Ok(*fraction);
        }
        let fraction = value.as_number().and_then(simplest_fraction);
        let fraction =
            fraction.filter(|fraction| *fraction >= Fraction::new(1, MAX_RUNS_PER_CONTAINER)).ok_or_else(|| {
                Diagnostic::error(format!(
                    "`node_fraction` must be from 0.001 to 1, and this is {}",
                    text::json(&value)
                ))
                .at(&formula.span)
                .hint(
                    "it is the share of [resources] that one run needs: 0.25 or \"1/4\" puts four runs in a container",
                )
            })?;
        self.last = Some((value, fraction));
        Ok(fraction)
    }

    pub fn seconds(&self, scope: &Scope) -> Result<Option<u32>, Diagnostic> {
        let Some(formula) = &self.variant.duration else { return Ok(None) };
        let value = formula.eval(scope)?;
        Seconds::from_value(&value).map(|seconds| Some(seconds.0)).ok_or_else(|| {
            Diagnostic::error(format!("{} is not a length of time", text::json(&value)))
                .at(&formula.span)
                .hint(Seconds::HINT)
        })
    }
}

/// Reports a share that is wrong for every run, even if other mistakes keep the runs from being made.
pub fn check_constants(variant: &Variant, diagnostics: &mut Diagnostics) {
    let is_constant = |formula: &At<Formula>| formula.expr().is_none_or(|expr| expr.variables().is_empty());
    if variant.node_fraction.as_ref().is_some_and(is_constant) {
        diagnostics.keep(Needs::new(variant).fraction(&Scope::default()));
    }
}
