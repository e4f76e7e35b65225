//! What a launch was made from: its sweep file and its code, and how those differ from another's.

mod code;
mod code_changes;
mod comparison;
mod launched;
mod restore;
mod siblings;

pub use code_changes::{CodeChanges, FileChange, FileStatus};
pub use comparison::{ComparedRun, Comparison, compare_launches, compare_with_file};
pub use launched::{LaterBatch, Launched, SweepFile};
pub use restore::{Restored, restore_code};
pub use siblings::{Novelty, novelty};
