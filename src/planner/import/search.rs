//! How another tool chose its runs, and the top-level keys that say the same in a sweep file.

use super::draft::{DEFAULT_SAMPLES, Draft, Variation};
use super::fields;
use crate::model::error::{Diagnostic, Diagnostics, Span};
use crate::model::value::Value;
use crate::planner::document::Node;

/// How many full runs a Bayesian search gets if it would never end by itself.
const DEFAULT_BUDGET: i64 = 40;

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Grid,
    Random,
    Sobol,
    Bayes,
}

impl Method {
    pub fn variation(self) -> Variation {
        if self == Self::Grid { Variation::Grid } else { Variation::Random }
    }
}

/// Writes `sampler` and `samples`, unless nothing is drawn. If there is no number of `trials`, it picks a limit and
/// warns at `span` that the key `wanted` is missing.
pub fn write_sampler(
    method: Method,
    trials: Option<i64>,
    (wanted, span): (&str, Option<&Span>),
    draft: &mut Draft,
    diagnostics: &mut Diagnostics,
) {
    if !draft.has_draws() {
        return;
    }
    match method {
        Method::Bayes => draft.settings.push(("sampler".to_owned(), "bayes".into())),
        Method::Sobol => draft.settings.push(("sampler".to_owned(), "sobol".into())),
        Method::Grid | Method::Random => {}
    }
    draft.common.samples = trials;
    if trials.is_some() {
        return;
    }
    let (limit, hint) = if method == Method::Bayes {
        draft.settings.push(("budget".to_owned(), Value::Int(DEFAULT_BUDGET)));
        (
            format!("it gets a budget of {DEFAULT_BUDGET} full runs"),
            "set `budget` to a number of full runs, or to GPU-hours such as \"200h\"",
        )
    } else {
        draft.common.samples = Some(DEFAULT_SAMPLES);
        (format!("{DEFAULT_SAMPLES} runs are drawn"), "set `samples` to the number that you want")
    };
    // After an error, the limit may only seem to be missing.
    if diagnostics.errors() == 0 {
        let warning = Diagnostic::warning(format!("without `{wanted}` this search has no limit; {limit}"));
        diagnostics.push(warning.at(span).hint(hint));
    }
}

/// Writes a sampler's seed as `sample_seed`, which takes only 32 bits.
pub fn write_seed(seed: &Node, draft: &mut Draft, diagnostics: &mut Diagnostics) {
    match diagnostics.keep(fields::integer(seed)) {
        Some(number) if u32::try_from(number).is_ok() => {
            draft.settings.push(("sample_seed".to_owned(), Value::Int(number)));
        }
        Some(_) => diagnostics.push(fields::left_out("seed", seed).hint("set `sample_seed`, from 0 to 4294967295")),
        None => {}
    }
}
