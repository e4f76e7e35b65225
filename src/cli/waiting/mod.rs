//! Shows a wait: its progress, its failures, its logs if they are asked for, and how it ended.

mod advice;
mod conclusion;
mod deputy;
mod progress;
mod waiter;

pub use conclusion::{conclude, show_ending};
pub use waiter::{Waiter, deadline};
