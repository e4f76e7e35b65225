//! How the ending of one worker reaches the others.
//!
//! | a worker | its Job | the set |
//! |---|---|---|
//! | fails | fails for `MaxFailedIndexesExceeded` | restarts, up to `retries` times |
//! | is evicted or deleted | fails for `PodFailurePolicy` | restarts, up to `max_restarts` times |
//! | is rejected by its node | replaces it, up to `max_restarts` times | goes on |
//! | is cancelled | goes on, until `cancel` gives it a deadline | fails |

use crate::model::value::{Table, Value};
use crate::planner::expr::table;
use crate::planner::spec::is_sweeps_own;
use crate::targets::kubernetes::render::tree::{self, int, list};
use crate::targets::kubernetes::render::{metadata, restarts};

/// A cancelled worker's exit code. A Job that failed at once would delete the others, and their logs.
pub const CANCELLED: i32 = 97;

pub fn fail_together(job_spec: &mut Table, max_restarts: u32) {
    let runner = metadata::runner_name(job_spec);
    let mut rules = vec![restarts::on_exit("Ignore", &runner, [CANCELLED]), restarts::on_disruption("FailJob")];
    rules.extend(restarts::on_deletion("FailJob", job_spec, "template.spec", &runner));
    rules.push(restarts::on_failure("FailIndex", None));
    tree::take(job_spec, "backoffLimit");
    job_spec.insert("backoffLimitPerIndex", int(max_restarts));
    job_spec.insert("maxFailedIndexes", int(0));
    job_spec.insert("podFailurePolicy", table([("rules", rules.into_iter().collect())]));
}

/// A set has only one count. Without `retries` that is free for evictions. Otherwise `limit_starts` bounds those.
pub fn restart_together(retries: u32, max_restarts: u32) -> Value {
    let rule = |name: &str, reasons: &[&str], action: &str| {
        let reasons = reasons.iter().map(|reason| Value::from(*reason)).collect();
        table([("name", name.into()), ("action", action.into()), ("onJobFailureReasons", reasons)])
    };
    let (limit, if_evicted, if_failed) = match retries {
        0 => (max_restarts, "RestartJobSet", "FailJobSet"),
        _ => (retries, "RestartJobSetAndIgnoreMaxRestarts", "RestartJobSet"),
    };
    let rules = list([
        rule("cancelled", &["DeadlineExceeded"], "FailJobSet"),
        rule("evicted", &["PodFailurePolicy"], if_evicted),
        rule("failed", &["MaxFailedIndexesExceeded", "FailedIndexes", "BackoffLimitExceeded"], if_failed),
    ]);
    table([("maxRestarts", int(limit)), ("rules", rules)])
}

/// Returns the text by which a worker's runner gives up once its set has restarted too often. That uses up what is left
/// of the set's own count.
pub fn limit_starts(retries: u32, max_restarts: u32) -> Option<String> {
    let most = retries + max_restarts;
    let give_up = "sweep_give_up restarts \"its workers have been restarted $sweep_restart times\"";
    (retries > 0).then(|| format!("\n[ \"${{sweep_restart:-0}}\" -le {most} ] || sweep_hook_prepare='{give_up}'"))
}

/// Returns the fields that a patch may not change. They make a completed JobSet mean that each worker ran once and
/// succeeded, and let the set, its Jobs and its pods be found again.
pub fn essentials(set: &Table) -> Vec<Option<Value>> {
    let tables = |object: &Table, path| -> Vec<Table> {
        tree::list_at(object, path).iter().filter_map(Value::as_table).cloned().collect()
    };
    let job = tables(set, "spec.replicatedJobs").into_iter().next().unwrap_or_default();
    let spec = tree::table_at(&job, "template.spec");
    let runner = metadata::runner_container(&spec);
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
