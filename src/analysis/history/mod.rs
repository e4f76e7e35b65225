//! What has become of a sweep's runs, and which of them are due. The engine fetches the facts, and these functions
//! decide.

mod due;
mod latest;
mod launches;
mod merge;

pub use due::{Due, Skipped, Standing, choose_due, member_if_due, standings};
pub use latest::latest_statuses;
pub use launches::{History, KnownLaunch, Presence, Resumed, Submitted};
pub use merge::{after_deletion, loses_track, merge, with_later_additions};
