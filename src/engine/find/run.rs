//! Finds a run in a launch.

use itertools::Itertools;

use crate::model::error::{Diagnostic, Error, ErrorKind, Result};
use crate::model::run::{Header, LaunchStatus, RunStatus};

/// Returns the run that a name, an index or the start of an id means.
pub fn find_run<'l>(launch: &'l LaunchStatus, typed: &str) -> Result<&'l RunStatus> {
    let Header { id, sweep, .. } = &launch.header;
    let index = typed.strip_prefix(&format!("{sweep}-")).unwrap_or(typed).parse::<usize>().ok();
    if let Some(run) = index.and_then(|index| launch.run(index)) {
        return Ok(run);
    }
    // A short number is an index, even of a run that this launch lacks.
    let may_be_an_id = !typed.is_empty() && (index.is_none() || typed.len() >= 4);
    let matching = launch.runs.iter().filter(|run| may_be_an_id && run.member.id.to_string().starts_with(typed));
    let hint = format!("a run is given by its name, its index or the start of its id; see `sweep status {id}`");
    match matching.collect_vec()[..] {
        [run] => Ok(run),
        [] => {
            Err(Diagnostic::error(format!("`{id}` has no run `{typed}`")).kind(ErrorKind::NotFound).hint(hint).into())
        }
        _ => Err(Error::usage(
            Diagnostic::error(format!("several runs have an id that starts with `{typed}`")).hint(hint),
        )),
    }
}
