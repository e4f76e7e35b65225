//! How a target lets run folders be read: it starts a shell where they are. `folder_reader` does the rest.

use super::environment::Interrupt;
use crate::model::error::{Diagnostic, Error, ErrorKind, Result};
use crate::model::run::Header;
use crate::planner::spec::Spec;

/// The run folders of one sweep.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    /// It has the image, the mounts and the identity. It may come from a file as well as from a recipe.
    pub spec: &'a Spec,
    /// The folder that holds each run's own, as the runs see it.
    pub run_dirs: &'a str,
    /// The launch that made them, if the target still has it. A target may read through one of its containers.
    pub launch: Option<&'a Header>,
    /// A container of that launch that has run some of them. Without `output`, a cluster has them only in there.
    pub container_id: Option<&'a str>,
}

impl<'a> Place<'a> {
    /// Returns an image that has been able to run the sweep, and so has a shell.
    pub fn image(&self) -> Result<&'a str, Diagnostic> {
        self.spec.variants.iter().find_map(|variant| variant.shape.image.as_deref()).ok_or_else(|| {
            Diagnostic::error("the run folders are read in a container, and the sweep has no `image`")
                .hint("any image with a shell will do, such as busybox")
        })
    }
}

pub trait Folders: Send + Sync {
    /// Starts `sh` where it can read the folders, with no arguments, so that it takes its commands from `Shell::send`.
    /// `on_wait` is told why that takes long, if it does.
    fn open_shell<'a>(
        &'a self,
        place: &Place<'_>,
        interrupt: &'a dyn Interrupt,
        on_wait: &dyn Fn(Diagnostic),
    ) -> Result<Box<dyn Shell + 'a>>;

    /// Returns whether, without `output`, a run's folder is only in its container and goes with it.
    fn has_scratch_in_containers(&self) -> bool {
        false
    }
}

/// A running `sh`. Dropping it ends it, and removes all that was made for it.
pub trait Shell {
    /// Writes to its standard input.
    fn send(&mut self, bytes: &[u8]) -> Result<()>;

    /// Waits for at least one byte of its standard output. The end of that is an error, and so is an interrupt.
    fn receive(&mut self, buffer: &mut [u8]) -> Result<usize>;
}

/// Returns the error for a shell that has ended or cannot be reached any more. A new one may do better.
pub fn shell_is_lost(why: impl std::fmt::Display) -> Error {
    Diagnostic::error(format!("cannot go on reading the run folders: {why}")).kind(ErrorKind::Unreachable).into()
}
