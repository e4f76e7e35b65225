//! The `pairs` style writes `optim.lr=0.001`, for Sacred, MaxText and the like.

use super::dialect::{self, Dialect};
use super::literal::PYTHON;
use crate::planner::spec::args::ArgsTable;

const TEXT: Dialect = Dialect { name_start: "", drops_double_dash: false, ..dialect::FLAGS };
/// Sacred evaluates each value, and takes it as text only if that fails.
const LITERALS: Dialect = Dialect { syntax: Some(&PYTHON), ..TEXT };

pub fn dialect(args: &ArgsTable) -> &'static Dialect {
    if args.has_literals() { &LITERALS } else { &TEXT }
}
