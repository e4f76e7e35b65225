//! The values of an axis, whether they are listed or generated.

use std::sync::Arc;

use super::progression::Progression;
use crate::model::value::Value;

/// The values of an axis. Generated ones are computed on demand, so that a huge grid can be refused at no cost.
#[derive(Clone, Debug)]
pub enum Values {
    Listed(Arc<Vec<Value>>),
    Generated(Progression),
}

impl Values {
    pub fn len(&self) -> usize {
        match self {
            Self::Listed(items) => items.len(),
            Self::Generated(progression) => progression.len(),
        }
    }

    pub fn get(&self, index: usize) -> Value {
        match self {
            Self::Listed(items) => items[index].clone(),
            Self::Generated(progression) => progression.get(index),
        }
    }
}
