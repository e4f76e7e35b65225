//! Checks a launch, asks, delivers its code, submits it and tells the ledger.

use super::delivery::Delivery;
use super::flags::Format;
use super::history::History;
use super::machine::Machine;
use crate::cli::ui;
use crate::cli::view::plan::headline;
use crate::engine::project::SecretValues;
use crate::model::error::{Diagnostic, Diagnostics, ErrorKind, Result};
use crate::model::run::Fetch;
use crate::planner::plan::Batch;
use crate::targets::{Submission, Target, interrupt};

pub fn submit(
    machine: &Machine,
    target: &dyn Target,
    launch: &mut Batch,
    delivery: &Delivery,
    history: &History,
    yes: bool,
) -> Result<()> {
    let mut diagnostics = Diagnostics::default();
    machine.ledger()?;
    target.check(launch, &mut diagnostics)?;
    ui::flush(&mut diagnostics);
    announce(launch, delivery, history);
    if !yes {
        ui::confirm("Launch?")?;
    }
    let secrets = SecretValues::read(&launch.plan.spec.secrets)?;
    delivery.carry_out(launch)?;
    send(machine, target, launch, &secrets, history)
}

fn announce(launch: &Batch, delivery: &Delivery, history: &History) {
    let destination = &history.destination;
    let gpus = launch.plan.totals().gpus.counted().map(|gpus| format!(" with {gpus}")).unwrap_or_default();
    ui::say(format!("{}{gpus}, on {destination}", headline(&launch.plan)));
    let spec = &launch.plan.spec;
    for secret in spec.secrets.iter().filter(|secret| secret.is_from_this_machine()) {
        ui::say(format!("  the secret {} is read from {}", secret.name, secret.source));
    }
    if let Some((Fetch::Git { url, .. }, git)) = launch.header.origin.fetch.as_ref().zip(launch.header.git.as_ref()) {
        ui::say(format!("  containers check out {} from {url}", git.short_commit()));
    }
    for step in delivery.steps() {
        ui::say(format!("  {}", step.what));
        step.script.iter().for_each(|line| ui::say(format!("    {line}")));
    }
}

fn send(
    machine: &Machine,
    target: &dyn Target,
    launch: &Batch,
    secrets: &SecretValues,
    history: &History,
) -> Result<()> {
    let known = &history.present;
    let (header, destination, ledger) = (&launch.header, &history.destination, machine.ledger()?);
    let mut diagnostics = Diagnostics::default();

    // If an old container were lost, its replacement would start these runs a second time.
    for (id, runs) in history.superseded_by(launch) {
        target.cancel(id, Some(&runs), &mut diagnostics)?;
        if !diagnostics.take().is_empty() {
            let warning = format!(
                "without rights on ConfigMaps, these runs also start again in `{id}` if their old container is lost"
            );
            ui::report(&[Diagnostic::warning(warning)]);
        }
    }

    interrupt::defer();
    ledger.begin(destination, launch)?;
    let bar = ui::progress("submitting");
    let progress = |made: usize, total: usize| {
        bar.update(|state| {
            state.set_len(total as u64);
            state.set_pos(made as u64);
        })
    };
    let on_rollback = || {
        bar.finish_and_clear();
        ui::say(format!(
            "taking back what was made; if this is cut short, `sweep status {}` shows what is left",
            header.id
        ));
    };
    let submitted =
        target.submit(&Submission { batch: launch, secrets, known, progress: &progress, on_rollback: &on_rollback });
    bar.finish_and_clear();
    if submitted.is_ok() {
        // The runs are on their way whatever the ledger says, and the user must get the id.
        machine.try_ledger(|ledger| ledger.finish(destination, launch));
    } else if submitted.as_ref().is_err_and(|error| error.kind != ErrorKind::LeftBehind)
        && known.iter().all(|known| known.id != header.id)
    {
        machine.try_ledger(|ledger| ledger.forget(destination, header));
    }
    submitted
}

/// All that a command which launches puts on stdout. `None` if there was nothing to launch.
pub fn print_id(format: Format, id: Option<&str>, will_wait: bool) -> Result<()> {
    let printed = ui::print(match format {
        Format::Json => format!("{}\n", serde_json::json!({ "launch_id": id })),
        Format::Text => id.map(|id| format!("{id}\n")).unwrap_or_default(),
    });
    // A reader that has left must not end the wait with exit code 0.
    if will_wait { Ok(()) } else { printed }
}
