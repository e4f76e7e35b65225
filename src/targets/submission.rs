//! What a target is given to submit, and what it gives back.

use crate::model::error::{Diagnostic, ErrorKind, Result};
use crate::model::run::Header;
use crate::model::secret_values::SecretValues;
use crate::planner::plan::Batch;

pub struct Submission<'a> {
    pub batch: &'a Batch,
    /// On a target that `keeps_secrets`, a later batch may bring none, and then uses those of the batch before it.
    pub secrets: &'a SecretValues,
    /// The launches of this sweep that the target had when the batch's runs were chosen.
    pub known: &'a [Header],
    pub on_progress: &'a (dyn Fn(Progress) + Sync),
}

#[derive(Clone, Copy, Debug)]
pub enum Progress {
    Made {
        objects: usize,
        of: usize,
    },
    /// What was made has to be taken back. This comes at most once, as soon as that is clear.
    RollingBack,
}

#[derive(Debug, Default)]
pub struct Receipt {
    /// The commands and links by which other tools reach what was made.
    pub native_commands: Vec<String>,
}

impl Submission<'_> {
    /// Returns whether this completes a batch of which the target had parts already.
    pub(super) fn resumes(&self) -> bool {
        let own = &self.batch.header;
        self.known.iter().any(|known| known.id == own.id && known.batch.number == own.batch.number)
    }

    /// Refuses if the choice of runs no longer holds, given the header of each batch of the sweep that is there now.
    ///
    /// A target calls this once others can see the batch, or under a lock. So when two commands race, at least one sees
    /// the other.
    pub(super) fn refuse_if_outdated(&self, present: &[Header]) -> Result<()> {
        present.iter().try_for_each(|other| self.refuse_rival(other))?;
        let own = &self.batch.header;
        let is_earlier_batch = |other: &Header| other.id == own.id && other.batch.number < own.batch.number;
        if self.known.iter().any(is_earlier_batch) && !present.iter().any(is_earlier_batch) {
            return Err(launch_is_gone(&own.id).into());
        }
        Ok(())
    }

    /// Refuses if `other` is a batch of this sweep that was not there when the runs were chosen.
    fn refuse_rival(&self, other: &Header) -> Result<()> {
        let own = &self.batch.header;
        let covers_other = |known: &Header| known.id == other.id && known.batch.number >= other.batch.number;
        let may_share_runs =
            other.sweep == own.sweep && (other.id == own.id || own.one_off.or(other.one_off).is_none());
        // A rival that adds to the same launch gives its batch the same number, but another time.
        let is_own = other.is_same_launch(own) && other.batch == own.batch;
        if !may_share_runs || is_own || self.known.iter().any(covers_other) {
            return Ok(());
        }
        Err(Diagnostic::error(format!("{} has just launched runs of this sweep too, in `{}`", other.user, other.id))
            .kind(ErrorKind::Conflict)
            .hint("run this again, to launch only what that leaves")
            .into())
    }
}

/// Returns the error for a launch that was deleted while its next batch was being prepared. No command could find such
/// a batch.
pub fn launch_is_gone(id: &str) -> Diagnostic {
    Diagnostic::error(format!("`{id}` has been deleted meanwhile, so nothing can be added to it"))
        .kind(ErrorKind::Conflict)
        .hint("`sweep apply` launches the failed runs anew")
}

/// Returns an id for labelling what one call makes, so that the call can roll back just that.
pub(super) fn new_call_id() -> String {
    format!("{:012x}", fastrand::u64(..1 << 48))
}
