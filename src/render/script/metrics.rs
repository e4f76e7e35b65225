//! The runner's part for `[metrics]`.

use super::Part;
use crate::plan::Launch;

pub(super) fn part(_: &Launch) -> Option<Part> {
    None
}
