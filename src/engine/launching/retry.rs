//! Prepares a batch that repeats runs of a launch.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::growth::Growth;
use super::proposal::Proposal;
use crate::analysis::history::latest_statuses;
use crate::engine::event::Event;
use crate::engine::find::{Launch, find_run};
use crate::model::error::{Diagnostic, ErrorKind, Result};
use crate::model::run::{BatchKind, LaunchStatus, Member, RunStatus, State};
use crate::planner::expand::Run;

pub enum Retry<'e> {
    /// This has the launch as it is.
    NothingFailed(Box<LaunchStatus>),
    Commit(Box<Proposal<'e>>),
}

/// `named` are runs as the user typed them, and none means all that failed. `sets` change keys outside their ids.
pub fn prepare_retry<'e>(launch: &Launch<'e>, named: &[String], sets: &[String]) -> Result<Retry<'e>> {
    let growth = Growth::look(launch, BatchKind::Retry)?;
    let mut wanted = choose_runs(&growth.status, named)?;
    // A run that a later launch has taken over is left to that launch.
    let (latest, before) = (latest_statuses(&growth.history.others), wanted.len());
    wanted.retain(|_, run| latest.get(&run.member.id).is_none_or(|latest| may_be_retried(latest)));
    if wanted.len() < before {
        launch.engine.emit(Event::TakenOver(before - wanted.len()));
    }
    if wanted.is_empty() {
        return Ok(Retry::NothingFailed(Box::new(growth.status.clone())));
    }

    let (sweep, made) = growth.recall_sweep(sets)?;
    let runs = growth.recall_runs(sweep.spec(), &made, wanted.values().copied())?;
    if runs.len() != wanted.len() {
        let why = match sets {
            [] => "the configs of some of the runs are gone",
            _ => "with these keys the runs would have other ids",
        };
        return Err(growth.refusal(why).into());
    }
    let hashes = sweep.environment_hashes().current;
    let member = |run: &Run| Member {
        earlier_attempts: wanted[&run.index].attempts,
        reset_output_dir: wanted[&run.index].member.reset_output_dir,
        ..run.member(hashes[run.variant])
    };
    let members = runs.iter().map(member).collect();
    Ok(Retry::Commit(Box::new(growth.propose(&sweep, runs, members, Vec::new())?)))
}

/// Returns the runs by index.
fn choose_runs<'l>(launch: &'l LaunchStatus, named: &[String]) -> Result<BTreeMap<usize, &'l RunStatus>> {
    let chosen: Vec<&RunStatus> = match named {
        [] => launch.runs.iter().filter(|run| run.state == State::Failed).collect(),
        _ => named.iter().map(|typed| find_run(launch, typed)).try_collect()?,
    };
    if let Some(run) = chosen.iter().find(|run| !may_be_retried(run)) {
        let message = format!("{} cannot be retried: its state is {}", launch.name_of(run), run.state.word());
        let hint = match run.state {
            State::Pruned => "`sweep apply --rerun pruned --only …` launches it again",
            _ => "`sweep cancel` stops a run, and `sweep apply --rerun all --only …` repeats one that succeeded",
        };
        return Err(Diagnostic::error(message).kind(ErrorKind::Conflict).hint(hint).into());
    }
    Ok(chosen.into_iter().map(|run| (run.member.index, run)).collect())
}

fn may_be_retried(run: &RunStatus) -> bool {
    run.state.has_ended() && !matches!(run.state, State::Succeeded | State::Pruned)
}
