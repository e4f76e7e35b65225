//! Sees to it that a launch is steered while someone waits for it, since the wait would otherwise never end.

use std::time::Duration;

use crate::cli::steerer::{is_unattended, start_in_background};
use crate::engine::find::Launch;
use crate::engine::steering::{log_path, refuse_if_note_is_elsewhere};
use crate::model::error::{Diagnostic, Result};
use crate::model::run::LaunchStatus;

/// A new steerer has this long to show in the note.
const PATIENCE: Duration = Duration::from_secs(3);
const MOST_STARTS: usize = 3;

#[derive(Default)]
pub struct Deputy {
    /// How many steerers it has started since the launch last grew, and when it last checked.
    starts: usize,
    batch: u32,
    checked: Option<Duration>,
}

impl Deputy {
    pub fn see_to_steering(&mut self, launch: &Launch<'_>, status: &LaunchStatus) -> Result<()> {
        let clock = &launch.engine.environment.clock;
        let is_early = self.checked.is_some_and(|checked| clock.elapsed() < checked + PATIENCE);
        if is_early || !is_unattended(launch, status) {
            return Ok(());
        }
        refuse_if_note_is_elsewhere(launch)?;
        if std::mem::replace(&mut self.batch, status.header.batch.number) != self.batch {
            self.starts = 0;
        }
        let problem = status.steering.as_ref().and_then(|note| note.problem.as_deref());
        if self.starts >= MOST_STARTS || (self.starts > 0 && problem.is_some()) {
            let error = Diagnostic::error(format!(
                "`{}` cannot be steered from here: {}",
                launch.id,
                problem.unwrap_or("its steerer keeps ending")
            ));
            let hint = format!(
                "{} says more; once that is mended, `sweep steer {}` goes on",
                log_path(launch).display(),
                launch.id
            );
            return Err(error.hint(hint).into());
        }
        start_in_background(launch);
        (self.starts, self.checked) = (self.starts + 1, Some(clock.elapsed()));
        Ok(())
    }
}
