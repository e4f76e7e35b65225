//! Watches a launch. The caller pulls, so between two polls it is free to cancel runs or to submit more.

mod followers;
mod outcome;
mod wait;
mod watcher;

pub use followers::{Followed, Following, LiveMetric};
pub use outcome::{SweepOutcome, cut_short, first_failure, judge_launch};
pub use wait::{Until, Wait, WaitEnd};
pub use watcher::Watcher;
