//! A launch as the ledger has it.

use crate::analysis::history::Submitted;
use crate::model::run::{Destination, Header};

#[derive(Clone, Debug)]
pub struct Entry {
    pub(super) key: i64,
    pub destination: Destination,
    pub header: Header,
    /// Orders launches by when they were first made.
    pub sequence: i64,
    pub submitted: Submitted,
    pub deleted: bool,
}
