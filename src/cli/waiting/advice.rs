//! Warns of a metric that is absent or ambiguous while there is still time to stop the sweep.

use std::collections::HashSet;

use crate::cli::ui;
use crate::engine::find::Launch;
use crate::engine::results::{Site, metric_advice, metrics_of};
use crate::model::run::{LaunchStatus, State};

/// The first run's output is looked at after each of these numbers of seconds, and once more when any run has succeeded.
const AGES: [i64; 3] = [10, 60, 600];

#[derive(Default)]
pub struct Adviser {
    looks: usize,
    said: HashSet<String>,
}

impl Adviser {
    pub fn look_if_due(&mut self, launch: &Launch<'_>, status: &LaunchStatus) {
        // At the end, the results say it all.
        if self.looks > AGES.len() || status.state().has_ended() {
            return;
        }
        let now = launch.engine.now_millis() / 1000;
        let age = status.runs.iter().filter_map(|run| run.started).min().map_or(0, |started| now - started);
        let has_a_success = status.runs.iter().any(|run| run.state == State::Succeeded);
        let due = if has_a_success { AGES.len() + 1 } else { AGES.iter().filter(|own| age >= **own).count() };
        if due <= self.looks {
            return;
        }
        self.looks = due;
        let Some(metrics) = metrics_of(launch, status).ok().filter(|metrics| !metrics.is_empty()) else { return };
        let advice = metric_advice(&Site::of(launch, status), &status.header, &status.runs, &metrics);
        let warnings = advice.warnings.into_iter().map(|(_, warning)| warning);
        ui::report(&warnings.filter(|warning| self.said.insert(warning.message.clone())).collect::<Vec<_>>());
    }
}
