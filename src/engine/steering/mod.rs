//! Steers a launch: observes it, has `analysis::steering` decide, and acts.
//!
//! A steerer keeps nothing that the target does not have. A run is in a batch before it starts, and in the note before
//! it is pruned, so a steerer may die at any moment and another go on.

mod lease;
mod live;
mod round;
mod steerer;

pub use lease::{end_steering, log_path, resume_steering, steerer_of};
pub use steerer::{Role, Steered, refuse_if_note_is_elsewhere, steer};
