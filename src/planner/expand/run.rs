//! One run of a sweep.

use std::sync::Arc;

use crate::model::run::{Member, RunId};
use crate::model::value::Table;
use crate::planner::load::{AddedRun, Draw};
use crate::planner::pack::Fraction;
use crate::planner::spec::Spec;

#[derive(Clone, Debug)]
pub struct Run {
    pub index: usize,
    pub id: RunId,
    /// Which of the sweep's variants it comes from.
    pub variant: usize,
    pub config: Arc<Table>,
    pub fraction: Fraction,
    pub seconds: Option<u32>,
    /// Whether the sweep file does not make it just so. Its batch's recipe then has its config.
    pub is_added: bool,
    /// It is set if a search has chosen the run.
    pub draw: Option<Arc<Draw>>,
}

impl Run {
    /// Returns the run as a recipe stores it.
    pub fn as_added(&self, spec: &Spec) -> AddedRun {
        AddedRun {
            index: self.index,
            variant: self.variant,
            config: (*self.config).clone(),
            draw: self.draw.clone(),
            fraction: spec.variants[self.variant].has_auto_fraction.then_some(self.fraction),
        }
    }

    /// Returns the run as a batch records it, for its first attempt.
    pub fn member(&self, environment_hash: u32) -> Member {
        Member { index: self.index, id: self.id, environment_hash, earlier_attempts: 0, reset_output_dir: false }
    }
}
