//! The `tyro` style writes flags, with `--a.no-k` for false, `None` for null, and indices into lists of dataclasses.

use super::dialect::{self, Dialect};
use super::select::Lists;

pub const DIALECT: Dialect =
    Dialect { negate, lists: Lists::ChangedKeys, folds_dashes: true, drops_double_dash: false, ..dialect::FLAGS };

fn negate(out: &mut String, start: usize) {
    let last_part = out[start..].rfind('.').map_or(start, |dot| start + dot + 1);
    out.insert_str(last_part, "no-");
}
