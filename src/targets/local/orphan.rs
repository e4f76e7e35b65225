//! A container that has lost both its supervisor and its runner. Its runs may go on, so whichever command looks at it
//! does their work: it stops the runs that are cancelled, and clears up once all have ended.

use std::fs;

use rustix::process::{Signal, kill_process_group};

use super::processes::{kill_runner_group, live_attempts};
use super::runner_files::{Attempt, RunnerFiles};
use crate::targets::environment::{Clock, SystemClock};
use crate::targets::host::folder::{ContainerFolder, is_locked};
use crate::targets::host::runtime::REPORTING_SECONDS;

/// Who is left to clear up after a container.
pub enum Custody<'a> {
    RunnerOrSupervisor,
    Nobody(Orphan<'a>),
    /// The container has no runner's file: it is about to start, has been cleared up, or was made by release 0.1.
    Untracked,
}

impl<'a> Custody<'a> {
    pub fn of(container: &'a ContainerFolder) -> Self {
        let files = RunnerFiles(&container.folder);
        if !files.runner().exists() {
            Self::Untracked
        } else if container.batch_folder.is_held() || is_locked(&files.runner()) {
            Self::RunnerOrSupervisor
        } else {
            Self::Nobody(Orphan { container, files })
        }
    }
}

pub struct Orphan<'a> {
    container: &'a ContainerFolder,
    files: RunnerFiles<'a>,
}

impl Orphan<'_> {
    /// Returns whether a run is alive. No further one can start, since each first tells the runner.
    pub fn is_at_work(&self) -> bool {
        !live_attempts(self.files).is_empty()
    }

    pub fn clear_up(&self) {
        kill_runner_group(self.files);
        _ = fs::remove_file(self.files.runner());
    }

    /// Returns whether a cancelled run was still alive.
    pub fn stop_cancelled_runs(&self) -> bool {
        let cancel_lists = self.container.batch_folder.cancel_lists();
        let mut attempts = live_attempts(self.files);
        attempts.retain(|attempt| cancel_lists.include(attempt.run));
        attempts.iter().for_each(|attempt| self.stop(*attempt));
        !attempts.is_empty()
    }

    /// Kills what is left of the runner, once it has had time to record how its cancelled runs ended.
    pub fn kill_if_overdue(&self, seconds_since_cancel: u64) {
        if seconds_since_cancel > u64::from(self.grace()) + u64::from(REPORTING_SECONDS) {
            kill_runner_group(self.files);
        }
    }

    /// Sends TERM the first time, and KILL once the grace time is over.
    fn stop(&self, attempt: Attempt) {
        let now = SystemClock::default().now_millis() / 1000;
        let signal = match self.files.grace_ends(attempt) {
            Some(grace_ends) if now <= grace_ends => return,
            None if self.files.mark_stopped(attempt, now + i64::from(self.grace())) => Signal::TERM,
            // Without a mark, the run would get TERM again at each look, and never KILL.
            _ => Signal::KILL,
        };
        self.files.mark_cancelled(attempt.run);
        _ = kill_process_group(attempt.group, signal).and_then(|()| kill_process_group(attempt.group, Signal::CONT));
    }

    fn grace(&self) -> u32 {
        self.container.batch_folder.settings().map_or(0, |settings| settings.grace)
    }
}
