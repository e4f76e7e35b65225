//! Reads seml's `slurm` block.

use crate::model::error::{Diagnostic, Diagnostics};
use crate::model::value::Value;
use crate::planner::document::Node;
use crate::planner::import::draft::Draft;
use crate::planner::import::fields::{self, left_out, non_null_entries};
use crate::planner::import::sbatch::SbatchOptions;

pub fn read(slurm: &Node, draft: &mut Draft, diagnostics: &mut Diagnostics) {
    let [first, others @ ..] = slurm.one_or_many() else { return };
    if let Some(second) = others.first() {
        let warning = Diagnostic::warning("only the first Slurm configuration is carried over").at(&second.span);
        diagnostics.push(warning.hint("keep the others as [profiles.NAME]"));
    }
    let (mut options, mut runs_per_job, mut jobs_at_once) = (SbatchOptions::default(), None, None);
    for (key, node) in non_null_entries(first, diagnostics) {
        match key {
            "experiments_per_job" => runs_per_job = diagnostics.keep(fields::positive_integer(node)),
            "max_simultaneous_jobs" => jobs_at_once = diagnostics.keep(fields::positive_integer(node)),
            "sbatch_options" => {
                for (option, node) in non_null_entries(node, diagnostics) {
                    options.add(option, option, node.clone());
                }
            }
            _ => diagnostics.push(left_out(key, node).hint("[resources] and [slurm] say what a job asks for")),
        }
    }
    let mut set = |key: &str, value: Value| draft.settings.push((key.to_owned(), value));
    if let Some(runs @ 2..) = runs_per_job {
        set("node_fraction", format!("1/{runs}").into());
    }
    if let Some(jobs) = jobs_at_once {
        set("max_parallel", Value::Int(jobs));
        // The job's time limit was chosen for runs side by side, and would cut a queue short.
        if runs_per_job > Some(1) {
            set("refill", Value::Bool(false));
        }
    }
    options.write(draft, diagnostics);
}
