//! Reads the folders of local runs, which are on this machine.

use std::process::Command;

use super::runtime::LocalRuntime;
use crate::model::error::{Diagnostic, Result};
use crate::targets::environment::Interrupt;
use crate::targets::folders::{Folders, Place, Shell};
use crate::targets::piped_shell::PipedShell;

impl Folders for LocalRuntime {
    fn open_shell<'a>(
        &'a self,
        _: &Place<'_>,
        interrupt: &'a dyn Interrupt,
        _: &dyn Fn(Diagnostic),
    ) -> Result<Box<dyn Shell + 'a>> {
        Ok(Box::new(PipedShell::start(&mut Command::new("sh"), interrupt)?))
    }
}
