//! A launch as the ledger has it.

use crate::model::run::{Destination, Header};

#[derive(Clone, Debug)]
pub struct Entry {
    pub(super) key: i64,
    pub destination: Destination,
    pub header: Header,
    /// Whether `apply` saw it through. If not, parts of it may never have been made.
    pub submitted: bool,
    /// Whether this machine made it, and did not just see it.
    pub is_own: bool,
    pub deleted: bool,
}
