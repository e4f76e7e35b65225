//! `cancel` of one run, of one that is queued, and of all.

use serde_json::json;

use crate::cluster::SUSPENDED;
use crate::gates::{begin_wait, on_both_layouts, poll, sweep_of};

on_both_layouts!(cancelling_stops_runs_and_keeps_their_logs, a_run_that_is_cancelled_in_the_queue_never_starts);

fn cancelling_stops_runs_and_keeps_their_logs(layout: &str) {
    let cluster = sweep_of(layout, 3, "trap 'echo saved; exit 0' TERM; echo ready; gate", "node_fraction = 0.5");
    let id = cluster.apply(&[]);
    poll("all runs are ready", || cluster.pod_logs().matches("] ready").count() == 3);
    let wait = begin_wait(&cluster, &id);
    cluster.sweep(&["cancel", &id, "1"]).success();
    cluster.await_states(&id, &["running", "cancelled", "running"]);
    cluster.sweep(&["cancel", &id]).success().says("3 cancelled");
    cluster.finish(wait).exits(3).says("3 cancelled");
    for run in ["0", "1", "2"] {
        let log = cluster.logs(&[&id, run]);
        assert!(log.starts_with("ready\n") && log.ends_with("saved\n"), "{log}");
    }
    cluster.sweep(&["cancel", &id]).success().says("nothing to cancel");
}

fn a_run_that_is_cancelled_in_the_queue_never_starts(layout: &str) {
    let cluster = sweep_of(layout, 3, "echo ran", &format!("node_fraction = 0.5\n{SUSPENDED}"));
    let id = cluster.apply(&[]);
    cluster.sweep(&["cancel", &id, "1", "2"]).success();
    assert_eq!(cluster.field(&id, "state"), json!(["queued", "cancelled", "cancelled"]));
    cluster.patch_jobs(&json!({ "spec": { "suspend": false } }));
    cluster.sweep(&["wait", &id]).exits(3);
    assert_eq!(cluster.field(&id, "state"), json!(["succeeded", "cancelled", "cancelled"]));
    assert_eq!(cluster.logs(&[&id]), "[s-000] ran\n");
}

#[test]
#[ignore = "needs a cluster"]
fn cancelling_all_also_ends_what_max_parallel_holds_back() {
    let cluster = sweep_of("indexed", 4, "echo ran; gate", "max_parallel = 1");
    let id = cluster.apply(&[]);
    poll("the first run has begun", || cluster.pod_logs().contains("] ran"));
    cluster.sweep(&["cancel", &id]).success();
    cluster.sweep(&["wait", &id]).exits(3).says("4 cancelled");
    assert_eq!(cluster.logs(&[&id, "0"]), "ran\n");
    assert_eq!(cluster.pod_logs().matches("] ran").count(), 1);
}

#[test]
#[ignore = "needs a cluster"]
fn a_cancel_that_cannot_reach_a_later_pod_is_not_reported_as_done() {
    let cluster = sweep_of("jobs", 2, "gate", &format!("node_fraction = 0.5\n{SUSPENDED}"));
    cluster.use_member(&["sweep"]);
    let id = cluster.apply(&[]);
    cluster.sweep(&["cancel", &id, "1"]).success().says("does not hold for a pod that is made later");
    cluster.patch_jobs(&json!({ "spec": { "suspend": false } }));
    assert_eq!(cluster.await_reason(&id, 1, "did not reach its pod")["state"], "running");
    cluster.sweep(&["cancel", &id, "1"]).success();
    cluster.await_states(&id, &["running", "cancelled"]);
}
