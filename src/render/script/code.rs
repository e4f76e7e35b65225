//! The runner's part for `[code]`.

use super::{Host, Part, call};
use crate::plan::Launch;

pub(super) fn part(launch: &Launch, host: &Host<'_>) -> Option<Part> {
    let snapshot = launch.header.snapshot.as_deref().filter(|_| host.is_container)?;
    let prepare = call("sweep_unpack", &[snapshot]);
    Some(Part { functions: include_str!("../../../templates/runner/code.sh"), prepare, ..Part::default() })
}
