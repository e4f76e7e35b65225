//! Sizes a batch to what its target lets run at once.

use super::batch::Draft;
use crate::engine::instance::Engine;
use crate::model::error::{Diagnostic, Diagnostics, Result, count};
use crate::planner::plan::Batch;
use crate::targets::target::{Capacity, Target};

/// Plans the batch. Containers beyond a quota would be refused and tried again ever more slowly, while GPUs stand idle.
/// So unless the sweep has a `max_parallel` of its own, it gets the quota's.
pub fn plan_within_quota(engine: &Engine, target: &dyn Target, draft: Draft<'_>) -> Result<Batch> {
    let live = draft.surroundings.live.len();
    if draft.sweep.spec().containers_at_once().is_some() || draft.runs.len() + live == 1 {
        return draft.plan(engine);
    }
    let batch = draft.clone().plan(engine)?;
    let needed = live + batch.plan.containers.iter().filter(|container| container.recipient.is_none()).count();
    let capacity = (needed > 1 && batch.plan.has_one_size()).then(|| target.capacity(&batch)).flatten();
    let Some(Capacity { containers, source }) = capacity.filter(|capacity| (1..needed).contains(&capacity.containers))
    else {
        return Ok(batch);
    };

    // A limit may take a layout or rights that this sweep or this user does not have.
    let unheard = &mut Diagnostics::default();
    let sized = draft.plan_under(Some(containers), engine, unheard);
    let sized = sized.and_then(|sized| target.validate_on_server(&sized, unheard).map(|_| sized));
    let holds = format!("{source} holds {} of the {needed} at once", count(containers, "container"));
    engine.tell(match &sized {
        Ok(_) => Diagnostic::notice(format!("{holds}, so this launch has max_parallel = {containers}")),
        Err(_) => Diagnostic::warning(format!("{holds}, and the others will wait for it"))
            .hint(format!("`--set max_parallel={containers}` shows why they cannot take turns")),
    });
    Ok(sized.unwrap_or(batch))
}
