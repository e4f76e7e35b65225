//! Where each run of a sweep stands, and which of them `apply` launches.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::latest::latest_statuses;
use super::launches::History;
use crate::model::run::{LaunchStatus, Member, ReasonCode, Rerun, RunId, RunStatus, State};
use crate::planner::expand::Run;
use crate::planner::plan::EnvironmentHashes;

/// Where a run stands at one destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Standing {
    New,
    Failed,
    Cancelled,
    UnderWay,
    Done,
    /// It succeeded, but with another image, code, env, setup or args.
    Stale,
    Pruned,
    Unknown,
}

impl Standing {
    /// What can make a run stale, in words.
    pub const STALE_BY: &str = "another image, code, env, setup or args";

    pub fn of(latest: Option<&RunStatus>, hashes: &EnvironmentHashes, variant: usize) -> Self {
        let Some(latest) = latest else { return Self::New };
        match latest.state {
            State::Succeeded if hashes.accept(variant, latest.member.environment_hash) => Self::Done,
            State::Succeeded => Self::Stale,
            State::Pruned => Self::Pruned,
            State::Failed => Self::Failed,
            State::Cancelled => Self::Cancelled,
            State::Unknown => Self::Unknown,
            State::Queued | State::Starting | State::Running => Self::UnderWay,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::UnderWay => "under way",
            Self::Done => "done",
            Self::Stale => "stale",
            Self::Pruned => "pruned",
            Self::Unknown => "unknown",
        }
    }

    /// Whether `--rerun` asks for this run to start over.
    fn is_rerun(self, rerun: Rerun) -> bool {
        match self {
            Self::UnderWay => false,
            Self::Stale => rerun.stale || rerun.all,
            Self::Pruned => rerun.pruned || rerun.all,
            Self::Unknown => rerun.unknown || rerun.all,
            _ => rerun.all,
        }
    }

    pub fn is_due(self, rerun: Rerun) -> bool {
        matches!(self, Self::New | Self::Failed | Self::Cancelled) || self.is_rerun(rerun)
    }
}

/// Returns the standing of each run.
pub fn standings(runs: &[Run], hashes: &EnvironmentHashes, launches: &[LaunchStatus]) -> Vec<Standing> {
    let latest = latest_statuses(launches);
    runs.iter().map(|run| Standing::of(latest.get(&run.id).copied(), hashes, run.variant)).collect()
}

#[derive(Default)]
pub struct Due {
    pub runs: Vec<Run>,
    /// One for each of `runs`.
    pub members: Vec<Member>,
    pub skipped: Skipped,
}

/// The runs that are not launched.
#[derive(Clone, Debug, Default)]
pub struct Skipped {
    pub counts: BTreeMap<Standing, usize>,
    /// For each launch that is doing some of them, its id and their indices in it.
    pub under_way: Vec<(String, HashSet<usize>)>,
    /// How many of those under way will be stale if they succeed.
    pub outdated: usize,
    /// What has changed since the stale ones, in words.
    pub changes: Option<String>,
}

impl Skipped {
    pub fn count(&self, standing: Standing) -> usize {
        self.counts.get(&standing).copied().unwrap_or(0)
    }
}

pub fn choose_due(runs: Vec<Run>, hashes: &EnvironmentHashes, history: &History, rerun: Rerun) -> Due {
    let latest: HashMap<RunId, &RunStatus> = latest_statuses(&history.others);
    let mut due = Due::default();
    due.skipped.under_way = under_way(&runs, &history.others);

    // A launch that is being completed keeps the runs that it had, if all of those are known.
    let resumed = history.resumed.as_ref().filter(|resumed| resumed.status.missing() == 0);
    let resumed_ids: HashSet<RunId> =
        resumed.iter().flat_map(|resumed| &resumed.status.runs).map(|run| run.member.id).collect();
    let is_partial = resumed.is_some_and(|resumed| resumed.is_partial);

    for run in runs {
        let latest = latest.get(&run.id).copied();
        let standing = Standing::of(latest, hashes, run.variant);
        let is_taken_over = is_partial && standing == Standing::UnderWay;
        let is_due = standing.is_due(rerun) || (resumed_ids.contains(&run.id) && !is_taken_over);
        tracing::trace!(run = run.index, id = %run.id, ?standing, is_due, "judged a run");
        if is_due {
            due.members.push(member(&run, latest, hashes, rerun));
            due.runs.push(run);
            continue;
        }
        *due.skipped.counts.entry(standing).or_default() += 1;
        if standing == Standing::UnderWay
            && latest.is_some_and(|latest| !hashes.accept(run.variant, latest.member.environment_hash))
        {
            due.skipped.outdated += 1;
        }
    }
    tracing::debug!(due = due.runs.len(), skipped = ?due.skipped.counts, "chose the runs to launch");
    due
}

/// Returns a run that has been launched before as a member of a new batch, if it is due.
pub fn member_if_due(run: &Run, latest: &RunStatus, hashes: &EnvironmentHashes, rerun: Rerun) -> Option<Member> {
    Standing::of(Some(latest), hashes, run.variant).is_due(rerun).then(|| member(run, Some(latest), hashes, rerun))
}

fn member(run: &Run, latest: Option<&RunStatus>, hashes: &EnvironmentHashes, rerun: Rerun) -> Member {
    let is_rerun = Standing::of(latest, hashes, run.variant).is_rerun(rerun);
    Member {
        reset_output_dir: is_rerun || latest.is_some_and(is_owed_a_reset),
        ..run.member(hashes.current[run.variant])
    }
}

/// Whether the run's `--rerun` is not known to have begun, so that its folder may still hold the old results.
fn is_owed_a_reset(latest: &RunStatus) -> bool {
    let was_prepared = latest.started.is_some() && latest.reason_code() != Some(ReasonCode::NotPrepared);
    let has_begun = latest.state == State::Succeeded || (latest.recorded && was_prepared);
    latest.member.reset_output_dir && !has_begun
}

fn under_way(runs: &[Run], launches: &[LaunchStatus]) -> Vec<(String, HashSet<usize>)> {
    let active: Vec<&LaunchStatus> = launches.iter().filter(|launch| !launch.state().has_ended()).collect();
    if active.is_empty() {
        return Vec::new();
    }
    let ids: HashSet<RunId> = runs.iter().map(|run| run.id).collect();
    let open_runs = |launch: &LaunchStatus| {
        let open = launch.runs.iter().filter(|run| !run.state.has_ended() && ids.contains(&run.member.id));
        (launch.header.id.clone(), open.map(|run| run.member.index).collect::<HashSet<_>>())
    };
    active.into_iter().map(open_runs).filter(|(_, indices)| !indices.is_empty()).collect()
}
