//! A config key with the formula that gives it its values.

use super::read::At;
use super::scalars::Formula;
use crate::model::value::KeyPath;

/// A config key with its axis or its derivation.
#[derive(Clone, Debug)]
pub struct Keyed {
    pub path: KeyPath,
    pub formula: At<Formula>,
}

impl Keyed {
    pub fn reads(&self, path: &KeyPath) -> bool {
        self.formula.expr().is_some_and(|expr| expr.names(path))
    }
}
