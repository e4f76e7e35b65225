//! What the engine tells its client while it works. The client decides whether to show it, and how.

use std::sync::Arc;

use crate::analysis::history::Skipped;
use crate::model::error::Diagnostic;
use crate::model::run::Pruning;

pub enum Event<'a> {
    /// A warning or a notice. An error ends the work, and is returned instead.
    Diagnostic(&'a Diagnostic),
    /// `apply` leaves these runs alone.
    Skipping(&'a Skipped),
    /// A retry leaves this many runs to the later launch that has them.
    TakenOver(usize),
    /// One line that the image's build has printed.
    BuildOutput(&'a [u8]),
    /// The image has been built, and has this unchanging name.
    Built(&'a str),
    Progress {
        task: Task,
        done: usize,
        of: usize,
    },
    /// The task whose progress was told is over, whether or not it got to its end.
    TaskEnded,
    /// A submission of the launch with this id has failed, and what it made is being removed.
    RollingBack(&'a str),
    /// `delete` has to wait for this many runs to stop.
    Stopping {
        launch_id: &'a str,
        runs: usize,
    },
    /// This process steers the launch from now on, or else this `other` one does.
    Steering {
        launch_id: &'a str,
        other: Option<&'a str>,
    },
    /// Steering has launched the runs with these indices.
    Started {
        sweep: &'a str,
        runs: &'a [usize],
    },
    Pruned {
        sweep: &'a str,
        pruning: &'a Pruning,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Task {
    Submitting,
    ReadingLogs,
    /// Its progress is in bytes.
    Copying,
}

/// It may be called from any thread.
pub type Listener = Arc<dyn Fn(Event<'_>) + Send + Sync>;
