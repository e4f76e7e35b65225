//! Carries over the settings of the launcher `submitit_slurm`.

use itertools::Itertools;

use super::tree;
use crate::model::error::{Diagnostic, Diagnostics};
use crate::model::value::Value;
use crate::planner::document::Node;
use crate::planner::import::draft::Draft;
use crate::planner::import::fields::{self, left_out, non_null_entries, optional};
use crate::planner::import::sbatch::SbatchOptions;

/// The launcher's own default, which has been the limit of every job that set none.
const DEFAULT_MINUTES: i64 = 60;

/// `choice` is the option of the group `hydra/launcher`, and `settings` is `hydra.launcher`.
pub fn is_chosen(choice: Option<&Node>, settings: Option<&Node>) -> bool {
    let class = settings.and_then(|settings| settings.get("_target_")?.as_str());
    choice.and_then(Node::as_str) == Some("submitit_slurm")
        || class.is_some_and(|class| class.ends_with("submitit_launcher.SlurmLauncher"))
}

pub fn write(settings: &Node, draft: &mut Draft, diagnostics: &mut Diagnostics) {
    let mut options = SbatchOptions::default();
    options.add("time", "time", tree::node_of(&Value::Int(DEFAULT_MINUTES), &settings.span));
    for (name, node) in non_null_entries(settings, diagnostics) {
        let key = format!("hydra.launcher.{name}");
        let mut leave_out = |hint: &str| diagnostics.push(left_out(&key, node).hint(hint));
        match name {
            "_target_" | "additional_parameters" => {}
            "timeout_min" => options.add("time", &key, node.clone()),
            "tasks_per_node" => options.add("ntasks-per-node", &key, node.clone()),
            "mem_gb" => options.add("mem", &key, gigabytes(node)),
            "array_parallelism" if draft.settings.iter().any(|(known, _)| known == "max_parallel") => {
                leave_out("the sweeper's number of workers is `max_parallel`");
            }
            "array_parallelism" => match fields::positive_integer(node) {
                Ok(jobs) => draft.settings.push(("max_parallel".to_owned(), Value::Int(jobs))),
                Err(_) => leave_out("set `max_parallel` yourself"),
            },
            "setup" => match shell_lines(node) {
                Some(lines) => draft.settings.push(("setup".to_owned(), lines.into())),
                None => leave_out("put the lines in `setup` yourself"),
            },
            "max_num_timeout" | "signal_delay_s" => {
                leave_out("with `output`, a run gets TERM and `grace` to save, and goes on in the next job");
            }
            "name" | "submitit_folder" | "stderr_to_stdout" | "wait_for_completion" | "srun_args" | "python" => {
                leave_out("`sweep` names the jobs, starts `command` in them and keeps their logs");
            }
            // submitit gives each other setting to `sbatch` under its own name.
            _ => options.add(name, &key, node.clone()),
        }
    }
    if let Some(additional) = optional(settings, "additional_parameters") {
        for (name, node) in non_null_entries(additional, diagnostics) {
            options.add(name, &format!("hydra.launcher.additional_parameters.{name}"), node.clone());
        }
    }
    if let Some(setup) = optional(settings, "setup") {
        let notice = Diagnostic::notice("these lines now run under `sh` with `set -e`, and not under bash");
        diagnostics.push(notice.at(&setup.key).hint("write `.` for `source`; a line that fails makes the runs fail"));
    }
    options.write(draft, diagnostics);
}

fn gigabytes(node: &Node) -> Node {
    let Ok(amount) = fields::number(node).map(|number| fields::as_float(&number)) else { return node.clone() };
    let text = if amount.fract() == 0.0 { format!("{amount}G") } else { format!("{}M", (amount * 1024.0).floor()) };
    Node { key: node.key.clone(), ..tree::node_of(&text.into(), &node.span) }
}

/// In a Hydra config, `${…}` is a reference and not the shell's, unless a backslash stands before it.
fn shell_lines(node: &Node) -> Option<String> {
    let lines: Vec<String> = fields::list(node).ok()?.iter().map(fields::string).try_collect().ok()?;
    let text = lines.join("\n");
    if text.replace(r"\${", "").contains("${") {
        return None;
    }
    Some(text.replace(r"\${", "${"))
}
