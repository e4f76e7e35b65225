//! Servers that a target can find by name.

use crate::model::error::Result;
use crate::planner::spec::code::Service;

pub trait Services {
    /// Returns `host:port` of each replica that is ready, in a steady order. There is at least one. They may be
    /// followed by a name that outlives the replicas, which only containers can resolve.
    fn addresses(&self, service: Service<'_>) -> Result<Vec<String>>;
}
