//! What a retry and an addition have in common: each appends a batch to a launch that exists.

use std::collections::HashMap;

use super::batch::{Draft, Position, next_sequence};
use super::delivery::Delivery;
use super::proposal::Proposal;
use super::quota::plan_within_quota;
use crate::analysis::history::History;
use crate::engine::find::Launch;
use crate::engine::history::{Relatives, fetch_history};
use crate::engine::ledger::Recipe;
use crate::engine::sweep::{Sources, Sweep, recall, recall_added_runs, starts_in_the_project};
use crate::model::error::{Diagnostic, Diagnostics, ErrorKind, Result};
use crate::model::run::{BatchHeader, BatchKind, Header, Inbox, LaunchStatus, Member};
use crate::planner::expand::Run;
use crate::planner::plan::{LiveContainer, Surroundings};
use crate::planner::spec::{CodeSource, Secret, Spec};
use crate::targets::target::Detail;

pub struct Growth<'e> {
    launch: Launch<'e>,
    kind: BatchKind,
    pub status: LaunchStatus,
    pub history: History,
}

impl<'e> Growth<'e> {
    /// Looks at the launch and at its sweep's history. One look serves if the ledger knows which sweep that is.
    pub fn look(launch: &Launch<'e>, kind: BatchKind) -> Result<Self> {
        let fetch = |header: &Header| -> Result<History> {
            let owner = || header.owner.clone();
            let relatives = Relatives::Sweep(&header.sweep, &owner);
            let history = fetch_history(launch.engine, launch.target(), &launch.destination, relatives, None)?;
            history.refuse_if_being_launched()?;
            Ok(history)
        };
        if let Some(known) = &launch.known {
            let history = fetch(&known.header)?;
            if let Some(status) = history.present_launch(&launch.id).cloned() {
                return Ok(Self { launch: launch.clone(), kind, status, history });
            }
        }
        let status = launch.look(Detail::Runs)?;
        let history = fetch(&status.header)?;
        let status = history.present_launch(&launch.id).cloned().unwrap_or(status);
        Ok(Self { launch: launch.clone(), kind, status, history })
    }

    pub fn refusal(&self, why: &str) -> Diagnostic {
        let id = &self.launch.id;
        let refusal = match self.kind {
            BatchKind::Retry => Diagnostic::error(format!("cannot retry `{id}`: {why}"))
                .hint("`sweep apply` launches the failed runs anew"),
            _ => {
                Diagnostic::error(format!("cannot add runs to `{id}`: {why}")).hint("`sweep apply` makes a new launch")
            }
        };
        refusal.kind(ErrorKind::Conflict)
    }

    /// Returns the sweep as the launch's latest batch had it, with `sets` laid over it, and the runs that it makes.
    pub fn recall_sweep(&self, sets: &[String]) -> Result<(Sweep, Vec<Run>)> {
        let (Launch { engine, destination, connection, .. }, header) = (&self.launch, &self.status.header);
        if engine.ledger()?.entry(destination, header)?.is_some_and(|entry| entry.deleted) {
            return Err(self.refusal("it has been deleted").into());
        }
        if header.batch.number >= BatchHeader::MAX_NUMBER {
            return Err(self.refusal("it has as many batches as a launch can have").into());
        }
        let Some(recipe) = self.recipe(header.batch.number)? else {
            return Err(self.refusal("neither this machine nor what is left of it has its sweep file").into());
        };
        let (mut sweep, runs) = recall(&recipe.text, header, &connection.address, sets)?;
        if starts_in_the_project(sweep.spec()) && sweep.spec().code.source != CodeSource::Git {
            // These runs get the project as it is now.
            let (root, state_dir) = (&sweep.project, &engine.environment.state_dir);
            sweep.sources = Sources::read(&sweep.settings, root, root, state_dir, &mut Diagnostics::default());
            sweep.sources.files.iter().for_each(|files| files.remember(state_dir));
        }
        if !recipe.is_own {
            self.refuse_secrets_of_this_machine(sweep.spec(), sets)?;
        }
        Ok((sweep, runs))
    }

    /// Returns this machine's own copy if it made the batch, and otherwise the target's.
    pub fn recipe(&self, batch: u32) -> Result<Option<Recipe>> {
        let header = &self.status.header;
        let stored = self.launch.engine.ledger()?.recipe_up_to(&self.launch.destination, header, batch)?;
        let stored = stored.filter(|stored| stored.batch == batch);
        if stored.as_ref().is_some_and(|stored| stored.is_own) {
            return Ok(stored);
        }
        let on_target = self.launch.target().recipe(header, batch)?;
        Ok(on_target.map(|text| Recipe { batch, text, is_own: false }).or(stored))
    }

    /// Whoever can edit the launch could otherwise choose which of this machine's files are sent to it.
    fn refuse_secrets_of_this_machine(&self, spec: &Spec, sets: &[String]) -> Result<(), Diagnostic> {
        let is_set_here = |name: &str| sets.iter().any(|set| set.split(['.', '=']).take(2).eq(["secrets", name]));
        let unasked = spec.secrets.iter().find(|secret| secret.is_from_this_machine() && !is_set_here(&secret.name));
        let Some(Secret { name, .. }) = unasked else { return Ok(()) };
        let why = format!("it was made on another machine, and would read the secret {name} from this one");
        Err(self.refusal(&why).hint(format!("or say where it is, as in --set secrets.{name}.env={name}")))
    }

    /// Returns the containers that may be handed runs. `made` are the runs that the sweep makes.
    pub fn live_containers(&self, spec: &Spec, made: &[Run]) -> Result<Vec<LiveContainer>> {
        let status = &self.status;
        let has_one_shape = spec.variants.iter().all(|variant| variant.shape == spec.variants[0].shape);
        if status.inboxes.is_empty() || !has_one_shape || spec.refill == Some(false) {
            return Ok(Vec::new());
        }
        let unended = || status.runs.iter().filter(|run| !run.state.has_ended());
        let added =
            recall_added_runs(spec, made, unended(), |batch| Ok(self.recipe(batch)?.map(|recipe| recipe.text)))?;
        let shares: HashMap<_, _> = made.iter().chain(&added).map(|run| (run.index, run.fraction)).collect();
        let shares: HashMap<_, _> = unended().filter_map(|run| shares.get_key_value(&run.member.index)).collect();
        // A retry may have changed the settings, which the containers before it do not have.
        let last_retry = status.batches.iter().rfind(|batch| batch.kind == BatchKind::Retry);
        let since = last_retry.map_or(0, |batch| batch.number);
        let live = |inbox: &Inbox| LiveContainer {
            recipient: inbox.recipient,
            shares: inbox.runs.iter().filter_map(|index| Some(**shares.get(index)?)).collect(),
            length: inbox.runs.len(),
        };
        Ok(status.inboxes.iter().filter(|inbox| inbox.recipient.batch >= since).map(live).collect())
    }

    pub fn propose(
        &self,
        sweep: &Sweep,
        runs: Vec<Run>,
        members: Vec<Member>,
        live: Vec<LiveContainer>,
    ) -> Result<Proposal<'e>> {
        let (engine, last) = (self.launch.engine, &self.status.header);
        let batch = BatchHeader {
            number: last.batch.number + 1,
            kind: self.kind,
            added: Some(engine.now_millis()),
            sequence: next_sequence(engine, &self.history)?,
            came_after: 0,
        };
        let (target, is_addition) = (self.launch.target(), self.kind == BatchKind::Addition);
        // Added runs may be handed to a container that has earlier ones.
        let ports_taken = target.take_ports(runs.len()).unwrap_or(if is_addition { last.runs } else { 0 });
        let surroundings = Surroundings { ports_taken, expects_more_runs: last.linger > 0, live };
        let draft = Draft { sweep, position: Position::After { last, batch }, runs, members, surroundings };
        let mut batch = plan_within_quota(engine, target, draft)?;
        let delivery = Delivery::for_later_batch(engine, self.launch.target(), &mut batch)?;
        Proposal::new(self.launch.clone(), batch, delivery, &self.history)
    }
}
