//! Reads the state of a launch's runs from its folder.

use std::collections::HashMap;
use std::path::Path;

use indexmap::IndexMap;

use super::folder::{BatchFolder, CancelLists, ContainerFolder};
use super::runtime::{Inference, Liveness, Runtime};
use crate::model::error::Diagnostic;
use crate::model::run::record::Records;
use crate::model::run::{Inbox, LaunchStatus, ReasonCode, Recipient, RunStatus, State};

/// Returns `None` if the folder holds no batch.
pub fn read(runtime: &dyn Runtime, launch_folder: &Path) -> Result<Option<LaunchStatus>, Diagnostic> {
    let (mut latest, mut batches, mut runs, mut notes) = (None, Vec::new(), Vec::new(), Vec::new());
    let (mut begun, mut inboxes) = (HashMap::new(), IndexMap::<Recipient, Vec<usize>>::new());
    let (mut active, mut first_unseen) = (false, None);
    // The locks are asked first: a batch whose supervisor was gone by then begins no more containers, and has had the
    // answer to its offers.
    let held: Vec<_> = BatchFolder::all(launch_folder).map(|folder| (folder.is_held(), folder)).collect();
    for (is_held, batch_folder) in held {
        let (header, cancel_lists) = (batch_folder.header()?, batch_folder.cancel_lists());
        let (batch, recipients) = (header.batch.number, batch_folder.recipients()?);
        for (index, members) in batch_folder.members()?.into_iter().enumerate() {
            let (container, own) = (batch_folder.container(index), Recipient { batch, first_run: members[0].index });
            if container.has_begun() {
                begun.insert(own, Begun::look(runtime, &container, batch, &header.id));
            }
            let holder = recipients.get(&index).copied().filter(|_| !begun.contains_key(&own)).unwrap_or(own);
            let seen = begun.get(&holder);
            if holder == own && header.linger > 0 && seen.map_or(is_held, Begun::is_alive) {
                inboxes.insert(own, Vec::new());
            }
            inboxes
                .get_mut(&holder)
                .into_iter()
                .for_each(|runs| runs.extend(members.iter().map(|member| member.index)));

            let has_these =
                |seen: &&Begun| holder == own || seen.is_alive() || seen.records.get(own.first_run).is_some();
            runs.extend(members.iter().map(|member| RunStatus::queued(*member, batch)).map(|run| {
                match seen.filter(has_these) {
                    Some(seen) => seen.run(run, &cancel_lists),
                    None => without_container(run, is_held, &cancel_lists),
                }
            }));
            active |= seen.is_some_and(Begun::is_alive);
            if let Some(Begun { liveness: Liveness::Unseen(why), .. }) = seen {
                first_unseen.get_or_insert_with(|| why.clone().into_warning());
            }
        }
        if let Some(error) = batch_folder.supervisor_error() {
            notes.push(Diagnostic::warning(format!("the launch's supervisor gave up: {error}")));
        }
        active |= is_held;
        batches.push(header.batch);
        latest = Some(header);
    }
    notes.extend(first_unseen);
    let inboxes = inboxes.into_iter().map(|(recipient, runs)| Inbox { recipient, runs }).collect();
    Ok(latest.map(|header| LaunchStatus { active, notes, inboxes, ..LaunchStatus::new(header, batches, runs) }))
}

fn without_container(run: RunStatus, has_supervisor: bool, cancel_lists: &CancelLists) -> RunStatus {
    if cancel_lists.include(run.member.index) {
        run.inferred_cancelled()
    } else if has_supervisor {
        run
    } else {
        run.inferred(State::Cancelled, ReasonCode::NeverStarted, "the launch ended before this run started")
    }
}

/// What is seen of a container that has begun.
struct Begun {
    id: String,
    liveness: Liveness,
    records: Records,
    infer: Inference,
}

impl Begun {
    fn look(runtime: &dyn Runtime, container: &ContainerFolder, batch: u32, launch_id: &str) -> Self {
        let liveness = runtime.look(container);
        let (records, is_alive) = (container.records(), matches!(liveness, Liveness::Alive));
        let infer = runtime.inference(container, launch_id, is_alive);
        Self { id: format!("{batch}/{}", container.index), liveness, records, infer }
    }

    fn is_alive(&self) -> bool {
        matches!(self.liveness, Liveness::Alive)
    }

    fn run(&self, mut run: RunStatus, cancel_lists: &CancelLists) -> RunStatus {
        run.container_id = Some(self.id.clone());
        if let Some(record) = self.records.get(run.member.index) {
            run = run.with_record(record);
        }
        match self.liveness {
            Liveness::Unseen(_) if run.state.has_ended() => run,
            Liveness::Unseen(_) => {
                run.inferred(State::Unknown, ReasonCode::Unreachable, "its container cannot be seen just now")
            }
            _ if run.state == State::Queued && cancel_lists.include(run.member.index) => run.inferred_cancelled(),
            _ => (self.infer)(run),
        }
    }
}
