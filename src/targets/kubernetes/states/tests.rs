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
    ([runs[0].state, runs[1].state], is_active(&job, &pods, &runs))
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
