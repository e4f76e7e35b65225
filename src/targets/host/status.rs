//! Reads the state of a launch's runs from its folder.

use std::path::Path;

use super::folder::{BatchFolder, CancelLists};
use super::runtime::{Inference, Liveness, Runtime};
use crate::model::error::Diagnostic;
use crate::model::run::{LaunchStatus, ReasonCode, RunStatus, State};

/// Returns `None` if the folder holds no batch.
pub fn read(runtime: &dyn Runtime, launch_folder: &Path) -> Result<Option<LaunchStatus>, Diagnostic> {
    let (mut latest, mut batches, mut runs, mut notes) = (None, Vec::new(), Vec::new(), Vec::new());
    let (mut active, mut first_unseen) = (false, None);
    for batch_folder in BatchFolder::all(launch_folder) {
        // This is asked first, because a batch whose supervisor was dead by then begins no more containers.
        let is_held = batch_folder.is_held();
        let (header, cancel_lists) = (batch_folder.header()?, batch_folder.cancel_lists());
        for (index, members) in batch_folder.members()?.into_iter().enumerate() {
            let container = batch_folder.container(index);
            let queued = members.into_iter().map(|member| RunStatus::queued(member, header.batch.number));
            if !container.has_begun() {
                runs.extend(queued.map(|run| without_container(run, is_held, &cancel_lists)));
                continue;
            }
            let liveness = runtime.look(&container);
            let is_alive = matches!(liveness, Liveness::Alive);
            let (records, infer) = (container.records(), runtime.inference(&container, &header.id, is_alive));
            for mut run in queued {
                run.container_id = Some(format!("{}/{index}", header.batch.number));
                if let Some(record) = records.get(run.member.index) {
                    run = run.with_record(record);
                }
                runs.push(in_container(run, &liveness, &cancel_lists, &infer));
            }
            active |= is_alive;
            if let Liveness::Unseen(why) = liveness {
                first_unseen.get_or_insert(why.into_warning());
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
    Ok(latest.map(|header| LaunchStatus { active, notes, ..LaunchStatus::new(header, batches, runs) }))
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

fn in_container(run: RunStatus, liveness: &Liveness, cancel_lists: &CancelLists, infer: &Inference) -> RunStatus {
    match liveness {
        Liveness::Unseen(_) if run.state.has_ended() => run,
        Liveness::Unseen(_) => {
            run.inferred(State::Unknown, ReasonCode::Unreachable, "its container cannot be seen just now")
        }
        _ if run.state == State::Queued && cancel_lists.include(run.member.index) => run.inferred_cancelled(),
        _ => infer(run),
    }
}
