//! Offers a planned container's runs to a live container of an earlier batch.
//!
//! The runner prints a record of each run that it takes, before it starts any. So if it has ended without one, the runs
//! have not started, and the container that was planned for them takes its turn after all.

use super::folder::{BatchFolder, ContainerFolder};
use super::runtime::{Liveness, Runtime};
use crate::model::error::Diagnostic;
use crate::model::run::Recipient;

pub fn find(batch_folder: &BatchFolder, recipient: Recipient) -> Result<ContainerFolder, Diagnostic> {
    let own = BatchFolder::new(batch_folder.launch_folder(), recipient.batch);
    let is_named = |first: Option<usize>| first == Some(recipient.first_run);
    let index = own.members()?.iter().position(|members| is_named(members.first().map(|member| member.index)));
    Ok(own.container(index.ok_or_else(|| Diagnostic::error(format!("there is no container {recipient}")))?))
}

#[derive(PartialEq)]
pub enum Answer {
    Awaited,
    Taken,
    Declined,
}

/// `run` is any of the runs that were offered, since they are taken all together or not at all.
pub fn answer(runtime: &dyn Runtime, recipient: &ContainerFolder, run: usize) -> Answer {
    // These are asked first, because the records of a container that had ended by then are complete.
    let may_begin = recipient.batch_folder.is_held();
    let is_open = if recipient.has_begun() { !matches!(runtime.look(recipient), Liveness::Ended) } else { may_begin };
    match recipient.records().get(run) {
        Some(_) => Answer::Taken,
        None if is_open => Answer::Awaited,
        None => Answer::Declined,
    }
}
