//! The template engine, minijinja, as it is set up to evaluate expressions.

use std::sync::LazyLock;

use minijinja::{Environment, UndefinedBehavior};

use super::convert::MAX_VALUES;
use super::functions::{add_filters, add_functions};

/// How many of the template engine's steps one evaluation may take. Making a long string or list costs steps in
/// proportion.
pub const FUEL: u64 = 200_000;

pub static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| new_environment(usize::MAX));

/// The environment for expressions that hold a slice. A slice walks through every item that it skips, and the template
/// engine does not count those steps, so generated lists are limited in length instead.
pub static SLICING_ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| new_environment(MAX_VALUES));

fn new_environment(max_list_length: usize) -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(FUEL));
    environment.set_debug(true);
    add_functions(&mut environment, max_list_length);
    add_filters(&mut environment);
    environment
}
