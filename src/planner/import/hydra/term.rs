//! What the text after an override's `=` means: one value, or a sweep over several.

use crate::model::error::Diagnostic;
use crate::model::value::Value;

#[derive(Clone, PartialEq)]
pub enum Term {
    One(Value),
    Choice(Vec<Value>),
    /// A range's start, stop and step, which are all finite.
    Range([Value; 3]),
    Interval {
        low: Value,
        high: Value,
        log: bool,
    },
}

/// The result of parsing. An error has no span yet, so the caller must add one.
pub type Parsed<T> = Result<T, Diagnostic>;

/// Returns the value of each term. Fails if one of them is a sweep.
pub fn plain_values(terms: Vec<Term>) -> Parsed<Vec<Value>> {
    let value = |term| match term {
        Term::One(value) => Ok(value),
        _ => Err(Diagnostic::error("a sweep cannot stand inside a list or another sweep").hint("write its values out")),
    };
    terms.into_iter().map(value).collect()
}
