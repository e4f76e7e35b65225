//! Which of a run's statuses counts, when several launches have had it.

use std::collections::HashMap;

use crate::model::run::{LaunchStatus, RunId, RunStatus};

/// Returns each run's latest status. An active one wins, and otherwise the one whose batch came last.
pub fn latest_statuses(launches: &[LaunchStatus]) -> HashMap<RunId, &RunStatus> {
    let mut latest = HashMap::new();
    for launch in launches {
        for run in &launch.runs {
            let rank = (!run.state.has_ended(), launch.batch(run.batch).order());
            let kept = latest.entry(run.member.id).or_insert((rank, run));
            if rank > kept.0 {
                *kept = (rank, run);
            }
        }
    }
    latest.into_iter().map(|(id, (_, run))| (id, run)).collect()
}
