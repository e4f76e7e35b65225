//! Which of a sweep's runs to do: those that `--only` keeps, less those that history says are done.

use std::collections::{HashMap, HashSet};

use sha2::{Digest, Sha256};

use super::placed::identity_scope;
use crate::model::error::Diagnostic;
use crate::model::run::{LaunchStatus, RunId, RunStatus, State};
use crate::model::value::{Table, Value, write_canonical};
use crate::planner::expand::Run;
use crate::planner::expr::Expr;
use crate::planner::spec::{Spec, Variant};

/// Keeps the runs for which `condition` holds, with their names and ids as they are.
pub fn only(spec: &Spec, runs: Vec<Run>, condition: &Expr) -> Result<Vec<Run>, Diagnostic> {
    let is_unknown = |name: &&_| !runs.iter().any(|run| identity_scope(spec, run).has(name));
    let unknown = condition.required_names().iter().find(is_unknown).zip(runs.first());
    if let Some(error) = unknown.and_then(|(name, run)| condition.not_defined(name, &identity_scope(spec, run))) {
        return Err(error);
    }
    let mut kept = Vec::new();
    for run in runs {
        if condition.holds(&identity_scope(spec, &run))? {
            kept.push(run);
        }
    }
    if kept.is_empty() {
        let error = Diagnostic::error("`--only` drops every run").at(condition.span());
        return Err(error.hint("loosen it; a number never equals a string"));
    }
    Ok(kept)
}

/// For each variant, a hash of what is recorded beside a run's id. It is stored, so it must never change.
/// `spec` must have been read with the stand-in for a launch id, which says nothing about what ran.
pub fn environment_hashes(spec: &Spec, uses_image: bool, snapshot: Option<&str>) -> Vec<u32> {
    let environment_hash = |variant: &Variant| {
        let text = |text: &str| Value::from(text);
        let image = variant.shape.image.as_deref().filter(|_| uses_image);
        let env: Table = variant.env.0.iter().map(|(name, value)| (name, value.written().into())).collect();
        let setup = variant.shape.setup.iter().map(|line| text(line)).collect();
        let optional = [image.map_or(Value::Null, text), snapshot.map_or(Value::Null, Value::from)];
        let always = [env.into(), setup, spec.args_as_written.clone()];
        let workdir = spec.code.workdir.as_ref().map(|workdir| text(workdir));
        let mut bytes = Vec::new();
        write_canonical(&mut bytes, &optional.into_iter().chain(always).chain(workdir).collect());
        let digest = Sha256::digest(bytes);
        u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]])
    };
    spec.variants.iter().map(environment_hash).collect()
}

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
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Rerun {
    /// Also runs that succeeded with another image, code, env, setup or args
    Stale,
    /// Also runs whose outcome is not known
    Unknown,
    /// Every run that is not under way
    All,
}

impl Standing {
    pub fn word(self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::UnderWay => "under way",
            Self::Done => "done",
            Self::Stale => "stale",
            Self::Unknown => "unknown",
        }
    }

    /// Whether `--rerun` asks for this run to start over.
    pub fn is_rerun(self, rerun: &[Rerun]) -> bool {
        let asked = |which| rerun.contains(&which);
        match self {
            Self::UnderWay => false,
            Self::Stale => asked(Rerun::Stale) || asked(Rerun::All),
            Self::Unknown => asked(Rerun::Unknown) || asked(Rerun::All),
            _ => asked(Rerun::All),
        }
    }

    pub fn is_due(self, rerun: &[Rerun]) -> bool {
        matches!(self, Self::New | Self::Failed | Self::Cancelled) || self.is_rerun(rerun)
    }
}

/// The word on each run that counts: one that is under way, and else the one that ended or was launched last.
pub fn latest(history: &[LaunchStatus]) -> HashMap<RunId, &RunStatus> {
    let mut latest: HashMap<RunId, ((bool, i64), &RunStatus)> = HashMap::new();
    for report in history {
        for run in &report.runs {
            let ended = run.ended.filter(|_| run.batch > 0).map(|ended| ended * 1000);
            let retried_at = report.header.retried.filter(|_| run.batch == report.header.batch).or(ended).unwrap_or(0);
            let rank = (!run.state.has_ended(), report.header.created.max(retried_at));
            let kept = latest.entry(run.member.id).or_insert((rank, run));
            if rank > kept.0 {
                *kept = (rank, run);
            }
        }
    }
    latest.into_iter().map(|(id, (_, run))| (id, run)).collect()
}

/// Runs whose `--rerun` is not known to have begun, so that their folders may still hold the old results.
pub fn owed_a_fresh_start(history: &[LaunchStatus]) -> HashSet<RunId> {
    let has_begun = |run: &RunStatus| run.state == State::Succeeded || (run.recorded && run.started.is_some());
    latest(history)
        .into_iter()
        .filter(|(_, run)| run.member.reset_output_dir && !has_begun(run))
        .map(|(id, _)| id)
        .collect()
}

/// The standing of each run, from the launches at one destination.
pub fn standings<'a>(
    runs: impl Iterator<Item = &'a Run>,
    environment_hashes: &[u32],
    history: &[LaunchStatus],
) -> Vec<Standing> {
    let latest = latest(history);
    let standing = |run: &Run| match latest.get(&run.id).map(|last| (last.state, last.member.environment_hash)) {
        None => Standing::New,
        Some((State::Succeeded, environment_hash)) if environment_hash == environment_hashes[run.variant] => {
            Standing::Done
        }
        Some((State::Succeeded, _)) => Standing::Stale,
        Some((State::Failed, _)) => Standing::Failed,
        Some((State::Cancelled, _)) => Standing::Cancelled,
        Some((State::Unknown, _)) => Standing::Unknown,
        Some((State::Queued | State::Starting | State::Running, _)) => Standing::UnderWay,
    };
    runs.map(standing).collect()
}
