//! The state of a launch's runs, from its folder.

use std::path::Path;

use super::folder::BatchFolder;
use super::runtime::{Liveness, Runtime};
use crate::model::error::Diagnostic;
use crate::model::run::{LaunchStatus, ReasonCode, RunStatus, State};

pub fn report(runtime: &dyn Runtime, launch_folder: &Path) -> Result<Option<LaunchStatus>, Diagnostic> {
    let (mut latest, mut runs, mut active, mut notes) = (None, Vec::new(), false, Vec::new());
    let mut first_unseen = None;
    for batch_folder in BatchFolder::all(launch_folder) {
        // Asked first: the records of a round or container that was dead by then are complete.
        let (is_held, header, cancelled) = (batch_folder.is_held(), batch_folder.header()?, batch_folder.cancelled());
        let is_cancelled =
            |run: &RunStatus| cancelled.iter().any(|word| word == "all" || word.parse() == Ok(run.member.index));
        let as_cancelled = |run| RunStatus { state: State::Cancelled, ..run };
        for (index, members) in batch_folder.members()?.into_iter().enumerate() {
            let container = batch_folder.container(index);
            let queued = members.into_iter().map(|member| RunStatus::queued(member, header.batch));
            if !container.has_begun() {
                runs.extend(queued.map(|run| match () {
                    () if is_cancelled(&run) => as_cancelled(run),
                    () if is_held => run,
                    () => run.inferred(
                        State::Cancelled,
                        ReasonCode::NeverStarted,
                        "the launch ended before this run started",
                    ),
                }));
                continue;
            }
            let liveness = runtime.look(&container);
            let is_alive = matches!(liveness, Liveness::Alive);
            let (records, verdict) = (container.records(), runtime.verdict(&container, &header.id, is_alive));
            runs.extend(queued.map(|run| {
                let run = RunStatus { container_id: Some(format!("{}/{index}", header.batch)), ..run };
                let run =
                    records.get(run.member.index).map_or_else(|| run.clone(), |record| run.clone().with_record(record));
                match &liveness {
                    Liveness::Unseen(_) if run.state.has_ended() => run,
                    Liveness::Unseen(_) => {
                        run.inferred(State::Unknown, ReasonCode::Unreachable, "its container cannot be seen just now")
                    }
                    _ if run.state == State::Queued && is_cancelled(&run) => as_cancelled(run),
                    _ => verdict(run),
                }
            }));
            active |= is_alive;
            if let Liveness::Unseen(why) = liveness {
                first_unseen.get_or_insert(why.into_warning());
            }
        }
        let trouble = batch_folder.read(BatchFolder::SUPERVISOR_LOG).unwrap_or_default();
        let trouble = trouble.lines().next();
        notes.extend(trouble.map(|line| Diagnostic::warning(format!("the launch's supervisor gave up: {line}"))));
        (latest, active) = (Some(header), active || is_held);
    }
    notes.extend(first_unseen);
    Ok(latest.map(|header| LaunchStatus { active, notes, ..LaunchStatus::new(header, runs) }))
}
