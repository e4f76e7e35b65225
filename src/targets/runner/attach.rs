//! The command that joins a run in its container.

use super::shell::stripped;
use crate::model::run::{Header, RunStatus};

/// `terminal` is the value for TERM, if there is a terminal. Without `words`, the command is a shell.
pub fn attach_command(header: &Header, run: &RunStatus, terminal: Option<&str>, words: &[String]) -> Vec<String> {
    let script = stripped(include_str!("../../../templates/attach.sh"));
    // Manifests from a dry run have 0 for their time, and may add their Job's uid.
    let mark = format!("{}[.]({}|0)([.][^;]*)?[.]{}[.]{}", header.id, header.created, run.batch, run.member.index);
    let own = ["sh", "-c", &script, "sweep", &mark, terminal.unwrap_or_default()];
    own.into_iter().map(str::to_owned).chain(words.iter().cloned()).collect()
}
