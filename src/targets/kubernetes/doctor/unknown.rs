//! The finding for something that the server would not show.

use crate::targets::finding::{Finding, Severity};
use crate::targets::kubernetes::failure::Failure;

pub fn unknown(subject: &'static str, what: &str, failure: &Failure) -> Finding {
    let why = if failure.lacks_rights() { "you may not look" } else { failure.message() };
    Severity::Unknown.on(subject, format!("{what}: {why}"))
}
