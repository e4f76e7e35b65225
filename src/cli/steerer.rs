//! Leaves a process on this machine to steer a launch.

use std::fs::File;
use std::io::{self, Read};
use std::process::{Command, Stdio};

use super::ui;
use crate::engine::find::Launch;
use crate::engine::steering::{log_path, steerer_of};
use crate::model::error::Diagnostic;
use crate::model::run::LaunchStatus;
use crate::targets::host::home::make_private_folder;

/// Whether the launch needs steering, and no process seems to do it.
pub fn is_unattended(launch: &Launch<'_>, status: &LaunchStatus) -> bool {
    status.steering.as_ref().is_some_and(|note| note.end.is_none() && steerer_of(launch.engine, note).is_none())
}

/// Returns once the process steers, or has found that another does. The runs are on their way whatever happens here.
pub fn start_in_background(launch: &Launch<'_>) {
    if let Err(error) = spawn(launch) {
        let warning = Diagnostic::warning(format!("cannot start a process to steer `{}`: {error}", launch.id));
        ui::report(&[warning.hint(format!("`sweep steer {}` steers it from this terminal", launch.id))]);
    }
}

fn spawn(launch: &Launch<'_>) -> io::Result<()> {
    let (log, destination) = (log_path(launch), &launch.destination);
    make_private_folder(log.parent().unwrap_or(&log))?;
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["steer", "--background", "--target", &destination.target]);
    // The context is named, so that `kubectl config use-context` does not move the steerer.
    command.args(destination.context.as_ref().map(|context| format!("--context={context}")));
    command.args((!destination.namespace.is_empty()).then(|| format!("--namespace={}", destination.namespace)));
    let errors = File::options().create(true).append(true).open(&log)?;
    let mut child = command.arg(&launch.id).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(errors).spawn()?;
    let has_answered = child.stdout.take().is_some_and(|mut output| output.read_exact(&mut [0]).is_ok());
    if !has_answered && !child.wait()?.success() {
        return Err(io::Error::other(format!("it ended at once, and {} says why", log.display())));
    }
    // A wait of days may start many, and each would stay a zombie.
    std::thread::Builder::new().spawn(move || child.wait()).map(drop)
}
