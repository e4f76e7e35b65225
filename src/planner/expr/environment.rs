//! The template engine, minijinja, as it is set up to evaluate expressions.

use std::sync::LazyLock;

use minijinja::{Environment, UndefinedBehavior};

use super::functions::{add_filters, add_functions};
use super::meter::add_meter;

/// How many of the template engine's steps one evaluation may take. Making or using a long string or list costs steps
/// in proportion.
pub const FUEL: u64 = 400_000;

pub static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(FUEL));
    environment.set_debug(true);
    add_functions(&mut environment);
    add_filters(&mut environment);
    add_meter(&mut environment);
    environment
});
