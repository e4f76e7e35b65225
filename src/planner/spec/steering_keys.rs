//! `budget`, `[early_stop]` and `[steer]` as they are written.

use super::names::Image;
use super::read::{At, Reader, Setting, schema, section};
use super::scalars::{Formula, Seconds, Text};
use super::slurm::Line;
use crate::model::error::Diagnostic;
use crate::model::value::Value;
use crate::planner::document::Node;

section! {
    /// Prunes runs whose first metric falls behind.
    pub struct EarlyStopTable {
        /// A full run's length on the metric's step axis: a number, or an expression such as "epochs".
        /// Default: the length of the runs that have finished.
        steps: At<Formula>,
        /// No run is pruned before this step.
        after: At<Formula>,
        /// The share of the runs that passes each check. Default: "1/3".
        keep: At<Formula>,
    }
}

section! {
    /// Where a steered sweep is steered from. Default: a process on this machine.
    pub struct SteerTable {
        /// An image that has `sweep`. The steering then runs in the cluster, as a small Job.
        image: At<Image>,
        /// The service account of that Job. Default: sweep-steer.
        service_account: Text,
        /// On Slurm, steer from a small job. It needs `sweep` on the cluster.
        job: At<bool>,
        /// The partition of that job. Default: `slurm.partition`.
        partition: Line,
    }
}

/// What a search may spend.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Budget {
    /// A pruned run counts by its share.
    FullRuns(f64),
    /// GPU-hours, or container-hours where there are no GPUs.
    Hours(f64),
}

schema!(Budget, { "type": ["string", "number"] });

impl Setting for Budget {
    fn read(node: &Node, _: &mut Reader<'_>) -> Result<Self, Diagnostic> {
        let budget = match node.as_str() {
            // A number in quotes would be taken for seconds.
            Some(text) if text.trim().parse::<f64>().is_ok() => None,
            Some(text) => {
                Seconds::parse(text).filter(|time| time.0 > 0).map(|time| Self::Hours(f64::from(time.0) / 3600.0))
            }
            None => {
                node.scalar().and_then(Value::as_number).filter(|runs| (1.0..=1e6).contains(runs)).map(Self::FullRuns)
            }
        };
        budget.ok_or_else(|| {
            Diagnostic::error("this is not a budget")
                .at(&node.span)
                .hint("give a number of full runs from 1 to 1,000,000, without quotes, or GPU-hours such as \"200h\"")
        })
    }
}
