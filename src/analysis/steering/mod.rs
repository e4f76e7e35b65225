//! What a steered sweep does next: which runs it prunes, which it starts, and when it ends.
//!
//! Every answer follows from the sweep and from what is known of its runs, so whoever has those can take over.

mod ask_and_tell;
mod budget;
mod chooser;
mod cohort;
mod curve;
mod decide;
mod doom;
mod known_run;
mod learning;
mod pace;
mod progress;
mod room;
mod shares;
mod study;

pub use decide::{Decision, Situation, decide};
pub use doom::{Doom, ToCancel, doom};
pub use known_run::KnownRun;
pub use progress::{Outlook, Progress, outlook};
pub use study::{Start, Study};
