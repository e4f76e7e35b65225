//! Servers that a target can find by name.

use crate::model::error::Result;
use crate::planner::spec::code::Service;

pub trait Services {
    /// `host:port` of each replica that is ready, in a steady order, of which there is at least one.
    /// A name that outlives them may follow, which only containers can resolve.
    fn addresses(&self, service: Service<'_>) -> Result<Vec<String>>;
}
