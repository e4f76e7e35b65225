//! Containers that are taken away while they run. Each holds a run that has succeeded and one that has not ended.

use std::process::Child;

use serde_json::json;

use crate::cluster::Cluster;
use crate::gates::{begin_wait, on_both_layouts, poll, sweep_of};

on_both_layouts!(
    after_an_eviction_only_the_unfinished_run_starts_again,
    preemption_without_output_repeats_no_run_that_was_seen_to_succeed,
    a_deleted_pod_fails_only_its_unfinished_run,
);

/// The run that waits answers TERM with exit code 0, which must not pass for a success.
const SCRIPT: &str = r#"echo x >>"$SWEEP_RUN_DIR/starts"; echo "start $(wc -l <"$SWEEP_RUN_DIR/starts")"
    [ $i = 0 ] || { trap 'exit 0' TERM; gate; }"#;

struct HalfDone {
    cluster: Cluster,
    id: String,
    pod: String,
    wait: Child,
}

fn half_done(layout: &str, has_output: bool, more: &str) -> HalfDone {
    let cluster = sweep_of(layout, 2, SCRIPT, &format!("node_fraction = 0.5\n{more}"));
    let mount = format!("mounts=[{{ host_path = '/var/lib/{}', path = '/data' }}]", cluster.namespace);
    let with_output = ["--set", &mount, "--set", "output=/data"];
    let id = cluster.apply(if has_output { &with_output } else { &[] });
    poll("both runs have begun", || cluster.pod_logs().matches("] start").count() == 2);
    cluster.await_states(&id, &["succeeded", "running"]);
    HalfDone { pod: cluster.running_pods().remove(0), wait: begin_wait(&cluster, &id), cluster, id }
}

pub fn evict(cluster: &Cluster, pod: &str) {
    let eviction = json!({ "apiVersion": "policy/v1", "kind": "Eviction", "metadata": { "name": pod } });
    let path = format!("/api/v1/namespaces/{}/pods/{pod}/eviction", cluster.namespace);
    cluster.feed(&["create", "--raw", &path, "-f", "-"], &eviction.to_string()).success();
}

impl HalfDone {
    /// Lets the second run succeed in the next pod, which must end the launch well.
    fn finish_in_next_pod(self, reason: &str) -> (Cluster, String) {
        let Self { cluster, id, pod, wait } = self;
        poll("another pod runs", || cluster.running_pods() != [pod.as_str()]);
        cluster.await_reason(&id, 1, reason);
        cluster.open(1, 0);
        cluster.finish(wait).success().says("2 succeeded");
        (cluster, id)
    }
}

fn after_an_eviction_only_the_unfinished_run_starts_again(layout: &str) {
    let launch = half_done(layout, true, "");
    evict(&launch.cluster, &launch.pod);
    let (cluster, id) = launch.finish_in_next_pod("with its folder kept");
    assert_eq!(cluster.logs(&[&id]), "[s-001] start 2\n");
}

#[test]
#[ignore = "needs a cluster"]
fn an_eviction_without_output_repeats_no_run_that_was_seen_to_succeed() {
    let launch = half_done("jobs", false, "");
    evict(&launch.cluster, &launch.pod);
    let (cluster, id) = launch.finish_in_next_pod("it starts over");
    assert_eq!(cluster.logs(&[&id]), "[s-001] start 1\n");
}

/// Suspending its Job is how Kueue preempts a container.
fn preemption_without_output_repeats_no_run_that_was_seen_to_succeed(layout: &str) {
    let launch = half_done(layout, false, "");
    let cluster = &launch.cluster;
    cluster.patch_jobs(&json!({ "spec": { "suspend": true } }));
    poll("the pod is gone", || cluster.get("pods").is_empty());
    cluster.await_states(&launch.id, &["succeeded", "queued"]);
    cluster.patch_jobs(&json!({ "spec": { "suspend": false } }));
    let (cluster, id) = launch.finish_in_next_pod("it starts over");
    assert_eq!(cluster.logs(&[&id]), "[s-001] start 1\n");
}

#[test]
#[ignore = "needs a cluster"]
fn a_job_with_a_failed_pod_and_an_active_one_has_not_failed() {
    let launch = half_done("jobs", false, "kubernetes.patch.spec.backoffLimit = 1");
    launch.cluster.exec(&launch.pod, "kill 1");
    poll("the Job has a failed pod and an active one", || {
        let status = &launch.cluster.get("jobs")[0]["status"];
        status["failed"] == 1 && status["active"] == 1
    });
    launch.finish_in_next_pod("restarted");
}

fn a_deleted_pod_fails_only_its_unfinished_run(layout: &str) {
    let HalfDone { cluster, id, pod, wait } = half_done(layout, false, "kubernetes.max_restarts = 0");
    cluster.kubectl(&["delete", "pod", &pod]).success();
    cluster.finish(wait).exits(3).says("s-001 failed").says("its container was deleted");
    assert_eq!(cluster.field(&id, "state"), json!(["succeeded", "failed"]));

    // With no pod and no ledger, only the Job is left to ask.
    let colleague = cluster.colleague();
    let told = if layout == "jobs" { "its Job failed, and its pod is gone (BackoffLimitExceeded" } else { "2 unknown" };
    colleague.sweep(&["wait", &id]).exits(3).says(told);
}

#[test]
#[ignore = "needs a cluster"]
fn a_job_that_is_deleted_under_wait_has_not_succeeded() {
    let HalfDone { cluster, id, wait, .. } = half_done("jobs", false, "");
    cluster.kubectl(&["delete", "jobs", "--all"]).success();
    cluster.finish(wait).exits(3);
    assert_eq!(cluster.field(&id, "state"), json!(["succeeded", "unknown"]));
}

#[test]
#[ignore = "needs a cluster"]
fn a_run_that_was_retried_does_not_start_again_in_its_old_container() {
    let script = "echo start; [ $i$SWEEP_ATTEMPT = 01 ] && exit 7; [ $i = 0 ] || gate";
    let cluster = sweep_of("jobs", 2, script, "node_fraction = 0.5");
    let id = cluster.apply(&[]);
    cluster.await_states(&id, &["failed", "running"]);
    let old = cluster.running_pods().remove(0);
    cluster.sweep(&["retry", &id]).success();
    cluster.await_states(&id, &["succeeded", "running"]);
    evict(&cluster, &old);
    poll("the next pod passes the run over", || cluster.pod_logs().contains("run=0 cancelled"));
    assert_eq!(cluster.pod_logs().matches("[s-000] start").count(), 1);
}
