//! Finds a run among those of a launch or a sweep.

use itertools::Itertools;

use crate::model::error::{Diagnostic, Error, ErrorKind, Result};
use crate::model::run::{Header, LaunchStatus, RunId, RunStatus};

/// Returns the run that a name, an index or the start of an id means.
pub fn find_run<'l>(launch: &'l LaunchStatus, typed: &str) -> Result<&'l RunStatus> {
    let Header { id, sweep, .. } = &launch.header;
    let runs = launch.runs.iter().map(|run| (run.member.index, run.member.id, run));
    find_run_among(runs, sweep, typed, id, &format!("see `sweep status {id}`"))
}

/// Each of `runs` comes with its index and its id. `whole` names what has them, and `listing` says what shows them.
pub fn find_run_among<T: Copy>(
    runs: impl Iterator<Item = (usize, RunId, T)> + Clone,
    sweep: &str,
    typed: &str,
    whole: &str,
    listing: &str,
) -> Result<T> {
    let index = typed.strip_prefix(&format!("{sweep}-")).unwrap_or(typed).parse::<usize>().ok();
    if let Some((_, _, run)) = runs.clone().find(|(own, ..)| Some(*own) == index) {
        return Ok(run);
    }
    // A short number is an index, even of a run that is not among these.
    let may_be_an_id = !typed.is_empty() && (index.is_none() || typed.len() >= 4);
    let matching = runs.filter(|(_, id, _)| may_be_an_id && id.to_string().starts_with(typed));
    let hint = format!("a run is given by its name, its index or the start of its id; {listing}");
    match matching.collect_vec()[..] {
        [(_, _, run)] => Ok(run),
        [] => Err(Diagnostic::error(format!("`{whole}` has no run `{typed}`"))
            .kind(ErrorKind::NotFound)
            .hint(hint)
            .into()),
        _ => Err(Error::usage(
            Diagnostic::error(format!("several runs have an id that starts with `{typed}`")).hint(hint),
        )),
    }
}
