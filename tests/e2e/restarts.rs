//! Pods that their node or their scheduler ends, and what a run finds in one that does start.

use serde_json::json;

use crate::cluster::{Cluster, has_condition};
use crate::controllers::Controller;
use crate::gates::{name_of, on_both_layouts, poll, sweep_of};
use crate::lost::evict;
use crate::support::assert_contains;

on_both_layouts!(a_pod_that_its_node_rejects_is_tried_again_until_the_limit);

fn await_failure_unwatched(cluster: &Cluster) {
    poll("the Job has failed", || has_condition(&cluster.get("jobs")[0], "Failed"));
}

/// With its node named, the pod passes the scheduler, and the kubelet finds that it lacks the GPUs.
fn a_pod_that_its_node_rejects_is_tried_again_until_the_limit(layout: &str) {
    let cluster = sweep_of(layout, 1, "true", "resources.gpu = 1000\nkubernetes.max_restarts = 1");
    let node = name_of(&cluster.api.demand("GET", "api/v1/nodes", &json!(null))["items"][0]);
    let id = cluster.apply(&["--set", &format!("kubernetes.patch.spec.template.spec.nodeName={node}")]);
    await_failure_unwatched(&cluster);
    assert_eq!(cluster.get("pods").len(), 2);
    let run = cluster.await_reason(&id, 0, "lost 2 times, and was last rejected by its node");
    assert_contains(run["reason"].as_str().unwrap(), "nvidia.com/gpu");
    assert_eq!(json!([run["state"], run["attempts"]]), json!(["failed", 0]));
}

#[test]
#[ignore = "needs a cluster"]
fn a_run_that_fills_its_disk_fails_in_the_kubelets_words() {
    let more = "resources.disk = '2M'\nkubernetes.max_restarts = 0";
    let cluster = sweep_of("jobs", 1, "head -c 9000000 /dev/zero >/tmp/large; gate", more);
    let id = cluster.apply(&[]);
    await_failure_unwatched(&cluster);
    let run = cluster.await_reason(&id, 0, "its container was evicted: ");
    assert_contains(run["reason"].as_str().unwrap(), "ephemeral");
    assert_contains(run["remedy"].as_str().unwrap(), "resources.disk");
    assert_eq!(cluster.get("pods").len(), 1);
}

#[test]
#[ignore = "needs a cluster"]
fn evictions_count_against_the_limit() {
    let cluster = sweep_of("jobs", 1, "echo began; gate", "kubernetes.max_restarts = 1");
    let id = cluster.apply(&[]);
    cluster.await_lines("] began", 1);
    let first = cluster.running_pods().remove(0);
    evict(&cluster, &first);
    poll("another pod runs", || cluster.running_pods() != [first.as_str()]);
    evict(&cluster, &cluster.running_pods()[0]);
    await_failure_unwatched(&cluster);
    assert_eq!(cluster.await_reason(&id, 0, "its container was lost 2 times")["state"], "failed");
}

/// KAI preempts by deleting the pod.
#[test]
#[ignore = "needs a cluster"]
fn a_pod_that_is_preempted_during_its_pull_is_replaced() {
    let cluster = sweep_of("jobs", 1, "true", "target = 'runai'\nrunai.form = 'jobs'");
    let _scheduler = Controller::runai(&cluster);
    let id = cluster.apply(&["--set", "image=localhost/absent:1"]);
    cluster.await_reason(&id, 0, "Image");
    let first = name_of(&cluster.get("pods")[0]);
    cluster.kubectl(&["delete", "pod", &first]).success();
    poll("there is another pod", || cluster.get("pods").iter().any(|pod| name_of(pod) != first));
    assert_eq!(cluster.await_reason(&id, 0, "Image")["attempts"], 0);
}

#[test]
#[ignore = "needs a cluster"]
fn a_uid_without_a_name_gets_one_and_a_home_and_no_services_variables() {
    let script = r#"touch ~/file && echo "$USER $LOGNAME ${VLLM_PORT-none}""#;
    let cluster = sweep_of("jobs", 1, script, "identity.uid = 4321");
    cluster.kubectl(&["create", "service", "clusterip", "vllm", "--tcp=8000"]).success();
    let id = cluster.apply(&["--wait"]);
    assert_contains(&cluster.logs(&[&id]), "user4321 user4321 none\n");
}
