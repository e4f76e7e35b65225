//! The runner's part for `[identity]`.

use itertools::Itertools;

use super::part::RunnerPart;
use super::shell::call;
use crate::planner::spec::Identity;

pub(super) fn part(identity: &Identity) -> Option<RunnerPart> {
    let home = identity.home.as_deref()?;
    let links = identity
        .link_paths()
        .map(|(path, target, link)| call("sweep_link", &[&path, &target, if link.is_folder { "1" } else { "0" }]));
    let prepare = [call("sweep_make_home", &[home])].into_iter().chain(links).join("; ");
    Some(RunnerPart {
        functions: include_str!("../../../templates/runner/identity.sh"),
        prepare,
        ..RunnerPart::default()
    })
}
