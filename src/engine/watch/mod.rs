//! Watches a launch. The caller pulls, so between two polls it is free to cancel runs or to submit more.

mod followers;
mod wait;
mod watcher;

pub use followers::{Followed, Following, LiveMetric};
pub use wait::{Until, Wait, WaitEnd, unsuccessful_runs};
pub use watcher::Watcher;
