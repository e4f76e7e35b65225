//! The template engine, minijinja, as it is set up to evaluate expressions.

use std::sync::LazyLock;

use minijinja::{Environment, UndefinedBehavior};

use super::convert::MAX_VALUES;
use super::functions::{add_filters, add_functions};

/// What one evaluation may cost, in the engine's steps. Making a long string or list costs in proportion.
pub const FUEL: u64 = 200_000;

pub static ENGINE: LazyLock<Environment<'static>> = LazyLock::new(|| engine(usize::MAX));

/// A slice walks through all that it skips, and the engine does not count those steps.
pub static SLICING_ENGINE: LazyLock<Environment<'static>> = LazyLock::new(|| engine(MAX_VALUES));

fn engine(longest_list: usize) -> Environment<'static> {
    let mut engine = Environment::new();
    engine.set_undefined_behavior(UndefinedBehavior::Strict);
    engine.set_fuel(Some(FUEL));
    engine.set_debug(true);
    add_functions(&mut engine, longest_list);
    add_filters(&mut engine);
    engine
}
