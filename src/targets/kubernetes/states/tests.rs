//! Orders of events that are hard to cause on a cluster.

use serde_json::{Value, json};

use super::*;
use crate::model::run::RunId;
use crate::model::run::State::{Cancelled, Failed, Queued, Running, Starting, Succeeded, Unknown};

const ONE_DONE: &str = "#sweep/1 run=0 succeeded exit=0 try=1 at=5+1\n#sweep/1 run=1 stopped exit=0 try=1 at=5+9\n";

fn job(status: Value) -> Value {
    let template = json!({ "metadata": {} });
    let spec = json!({ "backoffLimit": 0, "podFailurePolicy": { "rules": [] }, "template": template });
    json!({ "metadata": { "name": "job" }, "spec": spec, "status": status })
}

fn ended_job(kind: &str, message: &str) -> Value {
    job(json!({ "conditions": [{ "type": kind, "status": "True", "reason": "Why", "message": message }] }))
}

fn failed_by(container: &str, pod: &str, code: i32) -> Value {
    let message = format!("Container {container} for pod ns/{pod} failed with exit code {code} matching FailJob rule");
    ended_job("Failed", &message)
}

fn pod(name: &str, state: Value) -> Value {
    let runner = json!({ "name": "runs", "state": state });
    json!({ "metadata": { "name": name }, "spec": { "nodeName": "n" }, "status": { "containerStatuses": [runner] } })
}

fn ended_pod(name: &str, code: i32, message: &str) -> Value {
    pod(name, json!({ "terminated": { "exitCode": code, "message": message } }))
}

fn deleted(mut pod: Value) -> Value {
    pod["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z".into();
    pod
}

fn evicted(mut pod: Value) -> Value {
    pod["status"]["conditions"] = json!([{ "type": "DisruptionTarget", "status": "True" }]);
    pod
}

fn cancelled(mut job: Value) -> Value {
    job["metadata"]["annotations"][format!("{}-1", names::CANCEL)] = "all".into();
    job
}

/// Returns the states of two runs that share a container, and whether the Job is active.
fn look(job: Value, pods: &[Value]) -> ([State; 2], bool) {
    look_behind(false, job, pods)
}

fn look_behind(entrypoint: bool, job: Value, pods: &[Value]) -> ([State; 2], bool) {
    let (runs, is_active) = statuses(entrypoint, job, pods);
    ([runs[0].state, runs[1].state], is_active)
}

fn statuses(entrypoint: bool, job: Value, pods: &[Value]) -> (Vec<RunStatus>, bool) {
    let header = r#"{"version": 1, "id": "a", "created": 1, "sweep": "s", "user": "u", "round": 0, "runs": 2,
        "digest": "", "output": false, "eventful": false}"#;
    let member =
        |index| Member { index, id: RunId([0; 6]), environment_hash: 0, earlier_attempts: 0, reset_output_dir: false };
    let job: Job = serde_json::from_value(job).unwrap();
    let pods: Vec<Pod> = serde_json::from_value(pods.into()).unwrap();
    let pods: Vec<&Pod> = pods.iter().collect();
    let members = [vec![member(0), member(1)]];
    let runs = runs_of(
        &Header { entrypoint, ..Header::from_json(header).unwrap() },
        &job,
        &members,
        &pods,
        &Evidence::default(),
    );
    let is_active = is_active(&job, &pods, &runs);
    (runs, is_active)
}

#[test]
fn only_the_runners_exit_code_speaks_for_runs() {
    assert_eq!(look(failed_by("runs", "a", 66), &[]).0, [Succeeded, Failed]);
    assert_eq!(look(failed_by("sidecar", "a", 66), &[]).0, [Failed, Failed]);
    assert_eq!(look(failed_by("runs", "a", 96), &[]).0, [Unknown, Unknown]);
}

#[test]
fn a_lost_pod_does_not_answer_for_the_one_that_replaced_it() {
    let lost = [deleted(ended_pod("a", 143, ONE_DONE))];
    assert_eq!(look(failed_by("runs", "b", 65), &lost).0, [Failed, Succeeded]);
    assert_eq!(look(ended_job("Complete", ""), &lost).0, [Succeeded, Succeeded]);
    let both = [pod("b", json!({ "running": {} })), evicted(ended_pod("a", 143, ONE_DONE))];
    assert_eq!(look(job(json!({})), &both).0, [Running, Running]);
}

#[test]
fn a_pod_that_is_older_than_its_jobs_verdict_is_waited_for() {
    let creating = pod("a", json!({ "waiting": { "reason": "ContainerCreating" } }));
    assert_eq!(look(failed_by("runs", "a", 96), &[creating]).0, [Starting, Starting]);
}

#[test]
fn a_deleted_pod_keeps_its_success_until_it_is_known_to_start_over() {
    let lost = [deleted(ended_pod("a", 143, ONE_DONE))];
    assert_eq!(look(job(json!({})), &lost), ([Succeeded, Queued], true));
    assert_eq!(look(ended_job("FailureTarget", ""), &lost), ([Succeeded, Failed], true));
    let mut suspended = job(json!({}));
    suspended["spec"]["suspend"] = true.into();
    assert_eq!(look(suspended, &lost), ([Queued, Queued], true));
}

#[test]
fn a_job_with_a_failed_pod_and_no_condition_goes_on() {
    let mut job = job(json!({ "failed": 1, "active": 1 }));
    job["spec"]["backoffLimit"] = 1.into();
    assert_eq!(look(job, &[ended_pod("a", 137, "")]), ([Queued, Queued], true));
}

#[test]
fn a_cancel_ends_what_waits_and_leaves_an_earlier_failure() {
    assert_eq!(look(cancelled(job(json!({}))), &[]), ([Cancelled, Cancelled], false));
    assert_eq!(look(cancelled(job(json!({}))), &[pod("a", json!({ "running": {} }))]), ([Running, Running], true));
    assert_eq!(look(cancelled(job(json!({}))), &[ended_pod("a", 137, "")]).0, [Failed, Failed]);
}

#[test]
fn a_sidecar_does_not_keep_a_launch_going() {
    let mut pod = ended_pod("a", 0, "");
    assert_eq!(look(job(json!({})), &[pod.clone()]), ([Succeeded, Succeeded], true));
    let statuses = pod["status"]["containerStatuses"].as_array_mut().unwrap();
    statuses.push(json!({ "name": "proxy", "state": { "running": {} } }));
    assert_eq!(look(job(json!({})), &[pod]), ([Succeeded, Succeeded], false));
}

#[test]
fn a_run_whose_record_was_cut_off_is_unknown() {
    let message = "#sweep/1 run=1 succeeded exit=0 try=1 at=5+1\n".repeat(91);
    assert_eq!(look(job(json!({})), &[ended_pod("a", 137, &message)]).0, [Unknown, Succeeded]);
}

#[test]
fn an_entrypoints_exit_code_does_not_speak_for_runs() {
    let complete = |pods: &[Value]| look_behind(true, ended_job("Complete", ""), pods).0;
    assert_eq!(complete(&[]), [Unknown, Unknown]);
    assert_eq!(complete(&[ended_pod("a", 0, "")]), [Unknown, Unknown]);
    assert_eq!(complete(&[ended_pod("a", 0, ONE_DONE)]), [Succeeded, Failed]);
    assert_eq!(look_behind(true, failed_by("runs", "a", 66), &[ended_pod("a", 66, "")]).0, [Failed, Failed]);
    assert_eq!(look_behind(true, failed_by("runs", "a", 66), &[]).0, [Unknown, Unknown]);
}

/// Gives the Job these rules and a limit of 2.
fn with_rules(mut job: Value, rules: Value) -> Value {
    (job["spec"]["backoffLimit"], job["spec"]["podFailurePolicy"]["rules"]) = (2.into(), rules);
    job
}

/// `failure` is the reason for which the Job has failed, if it has.
fn bounded(failure: Option<&str>) -> Value {
    let conditions = failure.map(|reason| json!([{ "type": "Failed", "status": "True", "reason": reason }]));
    let rules = json!([
        { "action": "Count", "onPodConditions": [{ "type": "DisruptionTarget", "status": "True" }] },
        { "action": "FailJob", "onExitCodes": { "operator": "NotIn", "values": [0] } },
    ]);
    with_rules(job(json!({ "conditions": conditions })), rules)
}

fn by_kubelet(mut pod: Value, reason: &str, message: &str) -> Value {
    for (field, text) in [("phase", "Failed"), ("reason", reason), ("message", message)] {
        pod["status"][field] = text.into();
    }
    pod
}

#[track_caller]
fn assert_second_run(job: Value, pod: &Value, state: State, reason: &str) -> RunStatus {
    let run = statuses(false, job, std::slice::from_ref(pod)).0.remove(1);
    assert_eq!(run.reason_text(), reason);
    assert_eq!(run.state, state);
    run
}

#[test]
fn a_pod_that_fills_its_node_is_replaced_until_the_limit_and_then_gives_the_kubelets_words() {
    let pod = evicted(by_kubelet(ended_pod("a", 143, ONE_DONE), "Evicted", "The node was low on resource: memory. "));
    assert_second_run(bounded(None), &pod, Queued, "its container was evicted: The node was low on resource: memory.");
    let last = "its container was lost 3 times, and was last evicted: The node was low on resource: memory.";
    let run = assert_second_run(bounded(Some("BackoffLimitExceeded")), &pod, Failed, last);
    assert!(run.remedy.unwrap().contains("resources.memory"));
    assert_eq!(look(bounded(Some("BackoffLimitExceeded")), &[pod]).0, [Succeeded, Failed]);

    let run = statuses(false, bounded(Some("BackoffLimitExceeded")), &[]).0.remove(0);
    assert_eq!(run.reason_text(), "its container was lost 3 times, and its last pod is gone");
}

#[test]
fn a_rejected_pod_is_no_attempt_and_a_container_that_dies_is_not_replaced() {
    let rejected = by_kubelet(json!({ "metadata": { "name": "a" } }), "UnexpectedAdmissionError", "no healthy devices");
    let why = "its container was rejected by its node: no healthy devices";
    let run = assert_second_run(bounded(None), &rejected, Queued, why);
    assert_eq!((run.attempts, run.restarted), (0, false));
    // Release 0.1 made Jobs that replace no such pod.
    let run = assert_second_run(job(json!({})), &rejected, Failed, why);
    assert_eq!((run.attempts, run.reason_code()), (0, Some(ReasonCode::ContainerFailed)));
    assert_eq!(look(bounded(None), &[ended_pod("a", 137, "")]).0, [Failed, Failed]);
}

#[test]
fn a_job_of_release_0_1_replaces_an_evicted_pod_whatever_its_limit() {
    let mut old = ended_job("Failed", "");
    old["status"]["conditions"][0]["reason"] = "BackoffLimitExceeded".into();
    let ignore = json!({ "action": "Ignore", "onPodConditions": [{ "type": "DisruptionTarget", "status": "True" }] });
    old["spec"]["podFailurePolicy"]["rules"] = json!([ignore]);
    assert_eq!(look(old, &[evicted(ended_pod("a", 143, ONE_DONE))]).0, [Failed, Failed]);
}

#[test]
fn a_gated_pod_names_its_gate() {
    let gates = json!([{ "name": "gke.io/topology-aware-auto-s" }]);
    let gated = json!({ "type": "PodScheduled", "status": "False", "reason": "SchedulingGated" });
    let pod = json!({ "metadata": {}, "spec": { "schedulingGates": gates }, "status": { "conditions": [gated] } });
    let why = "held by the scheduling gate `gke.io/topology-aware-auto-s`";
    assert!(assert_second_run(bounded(None), &pod, Queued, why).remedy.unwrap().contains("jobset.topology"));
}
