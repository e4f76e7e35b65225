//! Launches under Kueue's own controller. `tests/end-to-end` runs these only on a cluster that has it, and JobSet's.

use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::gates::{begin_wait, both_ways, poll, sweep_of};
use crate::support::assert_contains;

both_ways!(jobs_with_kueue, sets_with_kueue: a_preempted_run_waits_again_and_has_not_succeeded, a_queued_run_stays_cancelled, a_cancelled_run_does_not_block_its_queue);
both_ways!(jobs_with_kueue, indexed_with_kueue: runs_trickle_through_a_quota);

/// A queue `team` that has room for one run. Its flavor, ClusterQueue and priority are named after the namespace.
struct Queue(Cluster);

impl Queue {
    fn new(form: &str, runs: usize, script: &str) -> Self {
        let (layout, gpus, more) = match form.trim_end_matches("_with_kueue") {
            "sets" => ("jobs", 2, "target = 'jobset'\nresources.nodes = 2"),
            layout => (layout, 1, ""),
        };
        let cluster = sweep_of(layout, runs, script, &format!("kubernetes.queue = 'team'\nresources.gpu = 1\n{more}"));
        let name = &cluster.namespace;
        let quota = json!([{ "name": name, "resources": [{ "name": "nvidia.com/gpu", "nominalQuota": gpus }] }]);
        let spec = json!({
            "namespaceSelector": {},
            "preemption": { "withinClusterQueue": "LowerPriority" },
            "resourceGroups": [{ "coveredResources": ["nvidia.com/gpu"], "flavors": quota }],
        });
        for mut object in [
            json!({ "kind": "ResourceFlavor", "metadata": { "name": name } }),
            json!({ "kind": "WorkloadPriorityClass", "metadata": { "name": name }, "value": 100 }),
            json!({ "kind": "ClusterQueue", "metadata": { "name": name }, "spec": spec }),
            json!({ "kind": "LocalQueue", "metadata": { "name": "team" }, "spec": { "clusterQueue": name } }),
        ] {
            object["apiVersion"] = "kueue.x-k8s.io/v1beta2".into();
            cluster.feed(&["create", "-f", "-"], &object.to_string()).success();
        }
        Self(cluster)
    }

    fn change(&self, spec: &Value) {
        let patch = json!({ "spec": spec }).to_string();
        self.0.kubectl(&["patch", "clusterqueue", &self.0.namespace, "--type=merge", "-p", &patch]).success();
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let kinds = "clusterqueue,resourceflavor,workloadpriorityclass";
        self.0.kubectl(&["delete", kinds, &self.0.namespace, "--wait=false"]);
    }
}

fn pods_per_run(form: &str) -> usize {
    if form.starts_with("sets") { 2 } else { 1 }
}

fn runs_trickle_through_a_quota(form: &str) {
    let Queue(cluster) = &Queue::new(form, 3, "echo ran; [ $i != 2 ] || exit 7");
    cluster.sweep(&["doctor", "sweep.toml"]).success();
    cluster.sweep(&["apply", "sweep.toml", "--timeout", "3m"]).exits(3);
    assert_eq!(cluster.field("last", "state"), json!(["succeeded", "succeeded", "failed"]));
    assert_eq!(cluster.pod_logs().matches("] ran").count(), 3);
    cluster.sweep(&["delete", "last"]).success();
    cluster.assert_nothing_is_left();
}

fn a_preempted_run_waits_again_and_has_not_succeeded(form: &str) {
    let Queue(cluster) = &Queue::new(form, 1, "trap 'exit 0' TERM; echo ready $SWEEP_LAUNCH_ID; gate");
    cluster.apply(&["--launch-id", "low"]);
    cluster.await_lines("] ready low", pods_per_run(form));
    let wait = begin_wait(cluster, "low");

    let priority = format!("kubernetes.queue_priority={}", cluster.namespace);
    cluster.apply(&["--launch-id", "high", "--set", "name=urgent", "--set", &priority]);
    cluster.await_states("high", &["running"]);
    assert_eq!(cluster.await_reason("low", 0, "Kueue after eviction (Preempted)")["state"], "queued");

    cluster.sweep(&["delete", "high"]).success();
    cluster.await_states("low", &["running"]);
    cluster.open(0, 0);
    cluster.finish(wait).success();
}

fn a_queued_run_stays_cancelled(form: &str) {
    let Queue(cluster) = &Queue::new(form, 1, "echo ready $SWEEP_LAUNCH_ID; [ $SWEEP_LAUNCH_ID = third ] || gate");
    cluster.apply(&["--launch-id", "first"]);
    cluster.await_lines("] ready first", pods_per_run(form));
    cluster.apply(&["--launch-id", "second", "--set", "name=b"]);
    let run = cluster.await_reason("second", 0, "insufficient unused quota for nvidia.com/gpu");
    assert_contains(run["remedy"].as_str().unwrap(), "when the queue has room");
    cluster.sweep(&["cancel", "second"]).success().says("1 cancelled");

    // It gets its turn only if neither of the others still holds the quota.
    cluster.apply(&["--launch-id", "third", "--set", "name=c"]);
    cluster.sweep(&["cancel", "first"]).success().says("1 cancelled");
    cluster.sweep(&["wait", "third", "--timeout", "2m"]).success();
    assert_eq!(
        [cluster.field("first", "state"), cluster.field("second", "state")],
        [json!(["cancelled"]), json!(["cancelled"])]
    );
    assert!(!cluster.pod_logs().contains("ready second"));
}

fn a_cancelled_run_does_not_block_its_queue(form: &str) {
    let queue = Queue::new(form, 1, "true");
    let cluster = &queue.0;
    queue.change(&json!({ "queueingStrategy": "StrictFIFO" }));
    cluster.apply(&["--launch-id", "huge", "--set", "name=huge", "--set", "resources.gpu=8"]);
    cluster.await_reason("huge", 0, "maximum capacity");
    cluster.sweep(&["cancel", "huge"]).success().says("1 cancelled");
    cluster.sweep(&["apply", "sweep.toml", "--timeout", "2m"]).success();
    assert_eq!(cluster.field("huge", "state"), json!(["cancelled"]));
}

#[test]
#[ignore = "needs a cluster"]
fn a_stopped_queue_and_a_deactivated_workload_are_named_with_kueue() {
    let queue = Queue::new("jobs", 1, "true");
    let cluster = &queue.0;
    queue.change(&json!({ "stopPolicy": "Hold" }));
    poll("doctor sees it", || cluster.sweep(&["doctor", "sweep.toml"]).stdout.contains("`team` admits nothing"));
    let id = cluster.apply(&[]);
    assert_contains(cluster.await_reason(&id, 0, "is inactive")["remedy"].as_str().unwrap(), "the queue is stopped");

    let workload = cluster.kubectl(&["get", "workloads", "-o", "name"]).success().stdout;
    cluster.kubectl(&["patch", workload.trim(), "--type=merge", "-p", r#"{"spec":{"active":false}}"#]).success();
    cluster.sweep(&["wait", &id, "--timeout", "2m"]).exits(1).says("Kueue will not admit it");
}

#[test]
#[ignore = "needs a cluster"]
fn a_wrong_queue_or_priority_is_named_with_kueue() {
    let Queue(cluster) = &Queue::new("jobs", 1, "true");
    cluster
        .sweep(&["apply", "sweep.toml", "--set", "kubernetes.queue=taem", "--launch-id=a"])
        .success()
        .says("no LocalQueue `taem`");
    let run = cluster.await_reason("last", 0, "LocalQueue taem");
    assert_contains(run["remedy"].as_str().unwrap(), "check `kubernetes.queue`");
    let wait = begin_wait(cluster, "a");
    let doctor = cluster.sweep(&["doctor", "sweep.toml", "--set", "kubernetes.queue_priority=nope"]).exits(1);
    assert_contains(&doctor.stdout, "nope");

    let missing = "there is no WorkloadPriorityClass `nope`";
    let apply = ["apply", "sweep.toml", "--launch-id=b", "--set=name=b", "--set=kubernetes.queue_priority=nope"];
    cluster.sweep(&apply).success().says(missing);
    cluster.sweep(&["wait", "b", "--timeout", "2m"]).exits(1).says(missing);
    cluster.finish(wait).exits(1);
    cluster.use_member(&["sweep", "sweep-extras"]);
    cluster.await_reason("b", 0, "Kueue has not queued it yet");
}
