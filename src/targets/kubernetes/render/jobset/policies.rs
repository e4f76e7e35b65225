//! How the ending of one worker reaches the others.
//!
//! | a worker | its Job | the set |
//! |---|---|---|
//! | fails | fails for `BackoffLimitExceeded` | restarts, up to `retries` times |
//! | is evicted | fails for `PodFailurePolicy` | restarts, and uses no retry |
//! | is cancelled | goes on, until `cancel` gives it a deadline | fails |

use crate::model::value::{Table, Value};
use crate::planner::expr::table;
use crate::planner::spec::is_sweeps_own;
use crate::targets::kubernetes::render::metadata;
use crate::targets::kubernetes::render::tree::{self, int, list};

/// A cancelled worker's exit code. A Job that failed at once would delete the others, and their logs.
pub const CANCELLED: u32 = 97;

pub fn fail_together(job_spec: &mut Table) {
    let disrupted = table([("type", "DisruptionTarget".into()), ("status", "True".into())]);
    let rules = list([
        metadata::ignore_exit(job_spec, CANCELLED),
        table([("action", "FailJob".into()), ("onPodConditions", list([disrupted]))]),
    ]);
    job_spec.insert("backoffLimit", int(0));
    job_spec.insert("podFailurePolicy", table([("rules", rules)]));
}

pub fn restart_together(retries: u32) -> Value {
    let rule = |name: &str, reason: &str, action: &str| {
        table([("name", name.into()), ("action", action.into()), ("onJobFailureReasons", list([reason.into()]))])
    };
    let rules = list([
        rule("cancelled", "DeadlineExceeded", "FailJobSet"),
        rule("evicted", "PodFailurePolicy", "RestartJobSetAndIgnoreMaxRestarts"),
    ]);
    table([("maxRestarts", int(retries)), ("rules", rules)])
}

/// Returns the fields that a patch may not change. They make a completed JobSet mean that each worker ran once and
/// succeeded, and let the set, its Jobs and its pods be found again.
pub fn essentials(set: &Table) -> Vec<Option<Value>> {
    let tables = |object: &Table, path| -> Vec<Table> {
        tree::list_at(object, path).iter().filter_map(Value::as_table).cloned().collect()
    };
    let job = tables(set, "spec.replicatedJobs").into_iter().next().unwrap_or_default();
    let spec = tree::table_at(&job, "template.spec");
    let runner = metadata::runner_name(&spec);
    let runner = tables(&spec, "template.spec.containers").into_iter().find(|own| own.get("name") == runner.as_ref());
    let of_set = ["apiVersion", "kind", "metadata.name", "metadata.namespace", "spec.successPolicy"];
    let of_job = ["completions", "parallelism", "completionMode", "successPolicy", "template.spec.restartPolicy"];
    let of_runner = ["command", "args"].map(|path| tree::get(runner.as_ref()?, path));
    (of_set.into_iter().map(|path| tree::get(set, path)))
        .chain(["name", "replicas"].map(|path| tree::get(&job, path)))
        .chain(of_job.map(|path| tree::get(&spec, path)))
        .chain(of_runner)
        .chain(
            [(set, "metadata"), (&job, "template.metadata"), (&spec, "template.metadata")]
                .map(own_labels_and_annotations),
        )
        .collect()
}

fn own_labels_and_annotations((object, metadata): (&Table, &str)) -> Option<Value> {
    let [labels, annotations] =
        ["labels", "annotations"].map(|field| tree::table_at(object, &format!("{metadata}.{field}")));
    let ours = labels.iter().chain(annotations.iter()).filter(|(key, _)| is_sweeps_own(key));
    Some(ours.map(|(key, value)| (key, value.clone())).collect::<Table>().into())
}
