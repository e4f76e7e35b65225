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
    /// Returns whether a run is alive, or may yet start or get a record.
    pub fn is_at_work(&self) -> bool {
        // The runner's subshells hold the log. This is asked first, because no attempt can start once they are gone.
        let has_subshells = self.container.is_held();
        if !live_attempts(self.files).is_empty() {
            return true;
        }
        has_subshells && !self.runs().is_some_and(|runs| runs.iter().all(|run| self.files.has_ended(*run)))
    }

    pub fn clear_up(&self) {
        kill_runner_group(self.files);
        _ = fs::remove_file(self.files.runner());
    }

    /// Returns whether a cancelled run was still alive.
    pub fn stop_cancelled_runs(&self) -> bool {
        let cancel_lists = self.container.batch_folder.cancel_lists();
        // `setup` has nothing to save, and may ignore TERM.
        if cancel_lists.include_all() && !self.files.is_past_setup() {
            self.runs().into_iter().flatten().for_each(|run| self.files.mark_cancelled(run));
            kill_runner_group(self.files);
        }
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
        // The runner's subshell compares the mark with `date`, so only the real clock will do.
        let now = SystemClock::default().now_millis() / 1000;
        let signal = match self.files.grace_ends(attempt) {
            Some(grace_ends) if now <= grace_ends => return,
            None if self.files.mark_stopped(attempt, now + i64::from(self.grace())) => Signal::TERM,
            // Without a mark, only KILL makes sure that the run does not end with 0 and pass for a success.
            _ => Signal::KILL,
        };
        self.files.mark_cancelled(attempt.run);
        _ = kill_process_group(attempt.group, signal);
    }

    fn grace(&self) -> u32 {
        self.container.batch_folder.settings().map_or(0, |settings| settings.grace)
    }

    /// Returns the indices of the container's runs, if they can be read.
    fn runs(&self) -> Option<Vec<usize>> {
        let members = self.container.batch_folder.members().ok()?;
        Some(members.get(self.container.index)?.iter().map(|member| member.index).collect())
    }
}
