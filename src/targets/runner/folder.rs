//! The runner's part for `output`.

use super::description::Describer;
use super::part::RunnerPart;

pub(super) fn part(describer: &Describer<'_>) -> RunnerPart {
    let hooks = "sweep_add_hook attempt sweep_claim_folder; sweep_add_hook tick sweep_renew_leases_if_due; \
                 sweep_add_hook ended sweep_close_folder";
    RunnerPart {
        functions: concat!(
            include_str!("../../../templates/runner/folder.sh"),
            include_str!("../../../templates/runner/description.sh")
        ),
        at_once: format!("{}\n{hooks}", describer.shared()),
        ..RunnerPart::default()
    }
}
