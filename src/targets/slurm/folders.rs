//! Reads run folders on the login node, which shares `output` with the nodes.

use super::cluster::Cluster;
use crate::model::error::{Diagnostic, ErrorKind, Result};
use crate::targets::environment::Interrupt;
use crate::targets::folders::{Folders, Place, Shell};
use crate::targets::piped_shell::PipedShell;

impl Folders for Cluster {
    fn open_shell<'a>(
        &'a self,
        place: &Place<'_>,
        interrupt: &'a dyn Interrupt,
        _: &dyn Fn(Diagnostic),
    ) -> Result<Box<dyn Shell + 'a>> {
        if place.spec.output.is_none() {
            let error = Diagnostic::error("without `output`, a run's folder is on its node, and goes with its job");
            return Err(error.kind(ErrorKind::NotFound).hint("set `output` to a folder on the shared disk").into());
        }
        self.destination()?;
        Ok(Box::new(PipedShell::start(&mut self.login.terminal("exec /bin/sh", false)?, interrupt)?))
    }
}
