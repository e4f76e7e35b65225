//! Prepares a batch of runs from whole configs, which the sweep file need not make.

use std::collections::HashSet;

use super::growth::Growth;
use super::proposal::Proposal;
use crate::analysis::history::{Due, choose_due};
use crate::engine::event::Event;
use crate::engine::find::Launch;
use crate::model::error::Result;
use crate::model::run::{BatchKind, Rerun, RunId};
use crate::model::value::Table;
use crate::planner::expand::expand_added;
use crate::planner::load::AddedRun;

pub struct NewRun {
    /// The position of the override that gives it all but its config. A sweep without overrides has only 0.
    pub variant: usize,
    /// The whole config, with its derived keys.
    pub config: Table,
}

/// A config that the launch has already, or that is done or under way in another launch, is left out.
/// Returns `None` if that leaves nothing.
pub fn prepare_addition<'e>(launch: &Launch<'e>, new_runs: Vec<NewRun>) -> Result<Option<Proposal<'e>>> {
    let growth = Growth::look(launch, BatchKind::Addition)?;
    let (sweep, made) = growth.recall_sweep(&[])?;
    let status = &growth.status;
    if status.missing() > 0 {
        return Err(growth.refusal("not all of its runs can be seen, so their indices might be used twice").into());
    }

    let (mut ids, mut runs): (HashSet<RunId>, _) = (status.runs.iter().map(|run| run.member.id).collect(), Vec::new());
    for NewRun { variant, config } in new_runs {
        let run = expand_added(sweep.spec(), AddedRun { index: 0, variant, config, draw: None, fraction: None })?;
        if ids.insert(run.id) {
            runs.push(run);
        }
    }
    let Due { mut runs, mut members, skipped } =
        choose_due(runs, &sweep.environment_hashes(), &growth.history, Rerun::default());
    launch.engine.emit(Event::Skipping(&skipped));
    if runs.is_empty() {
        return Ok(None);
    }

    // The indices go on after all of the sweep's, also those that this launch has left out.
    let last_index = made.last().map(|run| run.index).max(status.runs.last().map(|run| run.member.index));
    for (index, (run, member)) in (last_index.map_or(0, |last| last + 1)..).zip(runs.iter_mut().zip(&mut members)) {
        (run.index, member.index) = (index, index);
    }
    let unended = status.runs.iter().filter(|run| !run.state.has_ended());
    let at_work =
        if status.inboxes.is_empty() { Vec::new() } else { growth.recall_runs(sweep.spec(), &made, unended)? };
    let live = growth.live_containers(sweep.spec(), at_work.iter());
    growth.propose(&sweep, runs, members, live).map(Some)
}
