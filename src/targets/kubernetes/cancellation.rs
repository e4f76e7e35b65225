//! What one `cancel` means for one workload.

use std::cell::Cell;

use super::described::DescribedWorkload;

/// The runs of one workload that are being cancelled.
pub struct WorkloadCancellation<'a> {
    pub job: &'a DescribedWorkload<'a>,
    /// The runs to add to the workload's cancel list. `list` is the whole list, including them.
    pub added: String,
    pub list: String,
    /// Whether none of its runs is left.
    pub is_whole: bool,
    /// Whether its runner gets the list, and so is worth waiting for.
    pub is_delivered: Cell<bool>,
}
