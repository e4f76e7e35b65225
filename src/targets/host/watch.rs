//! Watches a launch by reading its folder, which is quick enough to need no thread.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::runtime::Runtime;
use super::{pace, status};
use crate::targets::environment::Clock;
use crate::targets::watch::{Sighting, Watch};

const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(500);

pub struct FolderWatch {
    runtime: Arc<dyn Runtime>,
    launch_folder: PathBuf,
    clock: Arc<dyn Clock>,
    /// This is compared with `Clock::elapsed`.
    next_look: Duration,
    last_look_failed: bool,
}

impl FolderWatch {
    pub fn new(runtime: Arc<dyn Runtime>, launch_folder: PathBuf, clock: Arc<dyn Clock>) -> Self {
        Self { runtime, launch_folder, clock, next_look: Duration::ZERO, last_look_failed: false }
    }
}

impl Watch for FolderWatch {
    fn poll(&mut self) -> Option<Sighting> {
        let began = self.clock.elapsed();
        if began < self.next_look {
            return None;
        }
        let launch = status::read(&*self.runtime, &self.launch_folder);
        let ended = self.clock.elapsed();
        let is_first_error = launch.is_err() && !self.last_look_failed;
        self.last_look_failed = launch.is_err();
        // A launch that is being deleted can be read only in part, so an error counts only if it comes again.
        if is_first_error {
            self.next_look = ended + PAUSE_AFTER_ERROR;
            return None;
        }
        self.next_look = ended + pace::pause_after(ended.saturating_sub(began));
        Some(launch.map_err(Into::into))
    }
}
