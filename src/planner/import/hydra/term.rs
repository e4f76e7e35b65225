//! What the text after an override's `=` means: one value, or a sweep over several.

use crate::model::error::Diagnostic;
use crate::model::value::Value;

#[derive(Clone, PartialEq)]
pub enum Term {
    One(Value),
    Choice(Vec<Value>),
    /// Start, stop and step, all finite.
    Range([Value; 3]),
    Interval {
        low: Value,
        high: Value,
        log: bool,
    },
}

/// The diagnostics have no place yet.
pub type Parsed<T> = Result<T, Diagnostic>;

pub fn plain_values(terms: Vec<Term>) -> Parsed<Vec<Value>> {
    let value = |term| match term {
        Term::One(value) => Ok(value),
        _ => Err(Diagnostic::error("a sweep cannot stand inside a list or another sweep").hint("write its values out")),
    };
    terms.into_iter().map(value).collect()
}
