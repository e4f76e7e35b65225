//! The runner's part for `[code]`.

use super::{Host, Part, call};
use crate::plan::Launch;

pub(super) fn part(launch: &Launch, host: &Host<'_>) -> Option<Part> {
    let snapshot = launch.header.snapshot.as_deref().filter(|_| host.is_container);
    let workdir = launch.plan.spec.code.workdir.as_ref().filter(|_| snapshot.is_some() || !host.is_container);
    let steps = [
        snapshot.map(|snapshot| call("sweep_unpack", &[snapshot])),
        workdir.filter(|_| snapshot.is_some()).map(|workdir| call("mkdir -p --", &[workdir])),
        workdir.map(|workdir| call("sweep_enter", &[workdir])),
    ];
    let prepare = steps.into_iter().flatten().reduce(|before, step| format!("{before}; {step}"))?;
    Some(Part { functions: include_str!("../../../templates/runner/code.sh"), prepare, ..Part::default() })
}
