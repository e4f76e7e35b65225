//! The runner's part for `[secrets]`.

use super::part::RunnerPart;
use crate::planner::spec::Secret;

pub(super) fn part(secrets: &[Secret]) -> Option<RunnerPart> {
    let values: String = secrets.iter().map(|secret| format!(" \"${}\"", secret.name)).collect();
    let optional = secrets.iter().filter(|secret| secret.optional);
    let left_out: String =
        optional.map(|Secret { name, .. }| format!("; [ -n \"${name}\" ] || unset {name}")).collect();
    (!secrets.is_empty()).then(|| RunnerPart {
        functions: include_str!("../../../templates/runner/secrets.sh"),
        at_once: format!("sweep_note_secrets{values}{left_out}"),
        ..RunnerPart::default()
    })
}
