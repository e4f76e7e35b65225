//! Orders of events that are hard to cause on a cluster.

use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use crate::model::run::State::{Cancelled, Failed, Queued, Running, Starting, Succeeded, Unknown};
use crate::model::run::{Destination, Header, Member, RunId, RunStatus};
use crate::targets::kubernetes::render::jobset::{JOB_INDEX, JOB_NAME, RESTART};
use crate::targets::kubernetes::render::names;
use crate::targets::kubernetes::states::Evidence;

/// Makes a JobSet with two slices of one node each.
fn set(condition: Option<&str>, restarts: u32) -> Value {
    let job =
        json!({ "name": "worker", "template": { "spec": { "completions": 1, "backoffLimit": 0, "template": {} } } });
    let conditions: Vec<_> = condition.iter().map(|kind| json!({ "type": kind, "status": "True" })).collect();
    json!({
        "metadata": { "name": "set", "annotations": { names::WORKERS: "2" } },
        "spec": { "replicatedJobs": [job] },
        "status": { "conditions": conditions, "restarts": restarts },
    })
}

fn pod(worker: u32, restart: u32, state: Value) -> Value {
    let annotations = json!({ JOB_NAME: "worker", JOB_INDEX: worker.to_string(), RESTART: restart.to_string() });
    json!({
        "metadata": { "name": format!("w{worker}"), "annotations": annotations },
        "spec": { "nodeName": "n" },
        "status": { "containerStatuses": [{ "name": "runs", "state": state }] },
    })
}

fn running(worker: u32) -> Value {
    pod(worker, 0, json!({ "running": {} }))
}

fn ended(worker: u32, restart: u32, event: &str, after: u32) -> Value {
    let code = if event == "succeeded" { 0 } else { 65 };
    let message = format!("#sweep/1 run=0 {event} exit={code} try=1 at=5+{after} metrics loss={worker}\n");
    pod(worker, restart, json!({ "terminated": { "exitCode": code, "message": message } }))
}

fn look(set: Value, pods: &[Value]) -> RunStatus {
    look_with(&Header::default(), set, pods)
}

fn look_with(header: &Header, set: Value, pods: &[Value]) -> RunStatus {
    let member =
        Member { index: 0, id: RunId([0; 6]), environment_hash: 0, earlier_attempts: 0, reset_output_dir: false };
    let pods: Vec<Pod> = serde_json::from_value(pods.into()).unwrap();
    let workload = super::read(&set.to_string()).unwrap();
    workload.runs(header, &[vec![member]], &pods.iter().collect::<Vec<_>>(), &Evidence::default()).remove(0)
}

#[test]
fn a_run_has_succeeded_only_when_all_its_workers_have_in_one_attempt() {
    let done = |worker, restart| ended(worker, restart, "succeeded", 1);
    assert_eq!(look(set(None, 0), &[done(0, 0), running(1)]).state, Running);
    assert_eq!(look(set(None, 0), &[done(0, 0)]).state, Starting);
    assert_eq!(look(set(None, 0), &[done(0, 0), done(1, 1)]).state, Starting);
    assert_eq!(look(set(None, 1), &[done(0, 0), done(1, 0)]).state, Queued);
    assert_eq!(look(set(Some("Failed"), 0), &[done(0, 0)]).state, Failed);
    assert_eq!(look(set(None, 0), &[done(0, 0), done(1, 0)]).state, Succeeded);
}

#[test]
fn a_set_whose_pods_are_gone_speaks_for_its_run() {
    let run = look(set(Some("Completed"), 1), &[]);
    assert_eq!((run.state, run.attempts, run.container_id), (Succeeded, 2, None));
    assert_eq!(look(set(Some("Failed"), 0), &[]).state, Failed);
    assert_eq!(look(set(Some("RestartingJobSet"), 1), &[]).state, Queued);
}

#[test]
fn a_failure_is_final_only_with_its_set_and_belongs_to_the_first_worker_to_fail() {
    let pods = [ended(0, 0, "failed", 9), ended(1, 0, "failed", 3)];
    assert_eq!(look(set(None, 0), &pods).state, Running);
    let run = look(set(Some("Failed"), 0), &pods);
    assert_eq!((run.state, run.container_id.as_deref()), (Failed, Some("w1")));
    assert_eq!(run.reason_text(), "worker 1: the program failed");
}

#[test]
fn the_metrics_are_worker_0s_whichever_worker_speaks() {
    let loss = |run: RunStatus| {
        (run.metrics.get("loss").flatten().map(|loss| loss.last), run.metrics_container().map(str::to_owned))
    };
    let (leader, peer) = (ended(0, 0, "succeeded", 1), ended(1, 0, "failed", 3));
    assert_eq!(loss(look(set(Some("Failed"), 0), &[leader, peer.clone()])), (Some(0.0), Some("w0".to_owned())));
    assert_eq!(loss(look(set(Some("Failed"), 0), &[peer])), (None, None));
    assert_eq!(loss(look(set(Some("Completed"), 0), &[ended(1, 0, "succeeded", 1)])), (None, None));
}

#[test]
fn behind_an_entrypoint_only_records_tell_of_success() {
    let header = Header { entrypoint: true, ..Header::default() };
    let completed = |pods: &[Value]| look_with(&header, set(Some("Completed"), 0), pods).state;
    let (done, mut hidden) = (|worker| ended(worker, 0, "succeeded", 1), ended(1, 0, "failed", 1));
    hidden["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"] = 0.into();
    assert_eq!(completed(&[done(0), hidden]), Failed);
    assert_eq!(completed(&[done(0), pod(1, 0, json!({ "terminated": { "exitCode": 0 } }))]), Unknown);
    assert_eq!(completed(&[done(0)]), Unknown);
    assert_eq!(completed(&[done(0), running(1)]), Running);
    assert_eq!(completed(&[done(0), done(1)]), Succeeded);
}

#[test]
fn a_worker_that_fails_because_its_peer_was_cancelled_is_cancelled_too() {
    let mut set = set(Some("Failed"), 0);
    set["metadata"]["annotations"][format!("{}-1", names::CANCEL)] = "0".into();
    assert_eq!(look(set.clone(), &[ended(0, 0, "cancelled", 1), running(1)]).state, Running);
    assert_eq!(look(set, &[ended(0, 0, "cancelled", 1), ended(1, 0, "failed", 1)]).state, Cancelled);
}

#[test]
fn a_worker_that_cannot_start_holds_up_the_run() {
    let run = look(
        set(None, 0),
        &[running(0), pod(1, 0, json!({ "waiting": { "reason": "ErrImagePull", "message": "no" } }))],
    );
    assert_eq!((run.state, run.stuck, run.container_id.as_deref()), (Starting, true, Some("w0")));
    assert_eq!(run.reason_text(), "worker 1: ErrImagePull: no");
}

#[test]
fn only_a_gke_cluster_has_a_console() {
    let link = |context: &str| {
        let destination =
            Destination { context: Some(context.to_owned()), namespace: "ns".to_owned(), ..Destination::default() };
        super::console_link(&destination, "set")
    };
    let expected = "https://console.cloud.google.com/kubernetes/service/us-east5/big/ns/set/details?project=lab-1";
    assert_eq!(link("gke_lab-1_us-east5_big").as_deref(), Some(expected));
    assert_eq!(link("kind-kind"), None);
}

#[test]
fn a_worker_that_its_node_rejects_is_waited_for() {
    let mut set = set(None, 0);
    set["spec"]["replicatedJobs"][0]["template"]["spec"]["backoffLimitPerIndex"] = 2.into();
    let mut rejected = running(1);
    rejected["status"] = json!({ "phase": "Failed", "reason": "OutOfcpu", "message": "no room" });
    let run = look(set, &[running(0), rejected]);
    assert_eq!(run.state, Queued);
    assert_eq!(run.reason_text(), "worker 1: its container was rejected by its node: no room");
}
