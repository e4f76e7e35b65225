//! What the user has said about where launches are, as with `--target`, `--context` and `-n`.

use crate::model::run::Destination;
use crate::planner::document::Node;
use crate::planner::spec::{Facts, TargetName, peek_text};
use crate::targets::address::Address;
use crate::targets::registry;

#[derive(Clone, Debug, Default)]
pub struct PartialAddress {
    pub target: Option<TargetName>,
    pub context: Option<String>,
    pub namespace: Option<String>,
}

impl PartialAddress {
    /// Returns an address on `target`. Where this is silent, `settings` decide, which are a sweep or a user's config.
    pub fn complete(&self, target: TargetName, settings: Option<&Node>, facts: &Facts) -> Address {
        let written = (registry::definition(target).address)(&|table, key| peek_text(settings?, table, key, facts));
        Address {
            target,
            context: self.context.clone().or(written.context),
            namespace: self.namespace.clone().or(written.namespace),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.target.is_none() && self.context.is_none() && self.namespace.is_none()
    }

    pub fn admits(&self, destination: &Destination) -> bool {
        self.target.is_none_or(|target| target.to_string() == destination.target)
            && self.namespace.as_ref().is_none_or(|namespace| *namespace == destination.namespace)
            && (self.context.is_none() || self.context == destination.context)
    }
}
