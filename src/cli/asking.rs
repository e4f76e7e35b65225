//! What every command that launches does between `prepare` and `commit`, and what it prints afterwards.

use serde_json::json;

use super::flags::Format;
use super::view::plan_totals::headline;
use super::{ui, view};
use crate::engine::find::Launch;
use crate::engine::launching::Proposal;
use crate::model::error::Result;
use crate::model::run::Fetch;
use crate::targets::submission::Receipt;

pub fn ask_and_commit(proposal: Proposal<'_>, yes: bool) -> Result<(Launch<'_>, Receipt)> {
    announce(&proposal);
    if !yes {
        ui::confirm("Launch?")?;
    }
    proposal.commit()
}

/// Says all that a yes would set off, since the sweep file may be a stranger's.
fn announce(Proposal { launch, batch, delivery, .. }: &Proposal<'_>) {
    let gpus = batch.plan.totals().gpus.counted().map(|gpus| format!(" with {gpus}")).unwrap_or_default();
    ui::say(format!("{}{gpus}, on {}", headline(&batch.plan), launch.destination));
    if batch.header.batch.number == 0 {
        view::steering::promises(&batch.plan, batch.header.steering.as_ref())
            .iter()
            .for_each(|line| ui::say(format!("  {line}")));
    }
    for secret in batch.plan.spec.secrets.iter().filter(|secret| secret.is_from_this_machine()) {
        ui::say(format!("  the secret {} is read from {}", secret.name, secret.source));
    }
    if let (Some(Fetch::Git { url, .. }), Some(git)) = (&batch.header.origin.fetch, &batch.header.git) {
        ui::say(format!("  containers check out {} from {url}", git.short_commit()));
    }
    for action in delivery.actions() {
        ui::say(format!("  {}", action.what));
        action.script.iter().for_each(|line| ui::say(format!("    {line}")));
    }
}

/// Prints all that a command which launches puts on stdout. `id` is `None` if there was nothing to launch.
pub fn print_id(format: Format, id: Option<&str>, will_wait: bool) -> Result<()> {
    let printed = ui::print(match format {
        Format::Json => format!("{}\n", json!({ "launch_id": id })),
        Format::Text => id.map(|id| format!("{id}\n")).unwrap_or_default(),
    });
    // A reader that has left must not end the wait with exit code 0.
    if will_wait { Ok(()) } else { printed }
}
