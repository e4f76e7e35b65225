//! Reads run folders on the login node, which shares `output` with the nodes. Without `output`, only the job has them.

use super::observe::Observer;
use crate::model::error::{Diagnostic, ErrorKind, Result};
use crate::targets::environment::Interrupt;
use crate::targets::folders::{Folders, Place, Shell};
use crate::targets::piped_shell::PipedShell;
use crate::targets::terminal::RunningContainer;

impl Folders for Observer {
    fn open_shell<'a>(
        &'a self,
        place: &Place<'_>,
        interrupt: &'a dyn Interrupt,
        _: &dyn Fn(Diagnostic),
    ) -> Result<Box<dyn Shell + 'a>> {
        self.cluster.destination()?;
        let mut shell = match (&place.spec.output, place.launch.zip(place.container_id)) {
            (Some(_), _) => self.cluster.login.terminal("exec /bin/sh", false)?,
            (None, Some((launch, container_id))) => {
                self.command_in(RunningContainer { launch_id: &launch.id, container_id }, false, &["/bin/sh".into()])?
            }
            (None, None) => {
                let error = Diagnostic::error("without `output`, a run's folder is on its node, and goes with its job");
                return Err(error.kind(ErrorKind::NotFound).hint("set `output` to a folder on the shared disk").into());
            }
        };
        Ok(Box::new(PipedShell::start(&mut shell, interrupt)?))
    }

    fn has_scratch_in_containers(&self) -> bool {
        true
    }
}
