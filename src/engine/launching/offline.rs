//! Plans all of a sweep's runs as a launch that is only shown. This uses no network and no ledger.

use super::apply::ApplyOptions;
use super::batch::{Draft, Position};
use super::id::{check_chosen_id, invent_id};
use super::steered::in_order;
use crate::analysis::steering::Decision;
use crate::engine::instance::Engine;
use crate::engine::sweep::{Sweep, first_decision};
use crate::model::error::{Diagnostic, Result};
use crate::model::run::{Fetch, Member, Rerun};
use crate::planner::expand::Run;
use crate::planner::plan::{Batch, Surroundings};

pub fn plan_offline(engine: &Engine, sweep: &Sweep, launch_id: &str, runs: Vec<Run>) -> Result<Batch> {
    plan_undated(engine, sweep, launch_id, runs, Rerun::default())
}

/// Plans the batch of a client dry run, whose manifests someone may apply by hand.
pub fn plan_dry_run(engine: &Engine, sweep: &Sweep, runs: Vec<Run>, options: &ApplyOptions) -> Result<Batch> {
    options.launch_id.as_deref().map_or(Ok(()), check_chosen_id)?;
    let launch_id = options.launch_id.clone().unwrap_or_else(invent_id);
    let first =
        sweep.steering.as_ref().map(|steering| sweep.study().map(|mut study| first_decision(&mut study, steering, 0)));
    let runs = match first.transpose()? {
        Some(Decision::Start(starts)) => in_order(starts).0,
        _ => runs,
    };
    let mut batch = plan_undated(engine, sweep, &launch_id, runs, options.rerun)?;
    let code = batch.header.origin.fetch.as_ref().map(|fetch| match fetch {
        Fetch::Git { .. } => "a client dry run does not check that your changes are committed and pushed",
        Fetch::Cache { .. } => "a dry run does not upload the snapshot, which these containers fetch from a cache",
    });
    let image = sweep.sources.build.as_ref().map(|_| "a dry run builds nothing, so `image` is not pinned to a digest");
    code.into_iter().chain(image).for_each(|left_undone| engine.tell(Diagnostic::notice(left_undone)));
    if batch.header.git.is_none() {
        batch.header.git = sweep.repository().map(|repository| repository.head);
    }
    Ok(batch)
}

fn plan_undated(engine: &Engine, sweep: &Sweep, launch_id: &str, runs: Vec<Run>, rerun: Rerun) -> Result<Batch> {
    let hashes = sweep.environment_hashes().current;
    let member = |run: &Run| Member { reset_output_dir: rerun.all, ..run.member(hashes[run.variant]) };
    let members = runs.iter().map(member).collect();
    let position = Position::First { launch_id, created: 0, sequence: 0 };
    let surroundings = Surroundings { expects_more_runs: sweep.expects_more_runs(), ..Surroundings::default() };
    Draft { sweep, position, runs, members, surroundings }.plan(engine)
}
