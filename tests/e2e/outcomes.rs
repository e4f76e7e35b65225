//! How each run ended, while its container runs, after it, and when only the Job is left.

use serde_json::json;

use crate::cluster::{SUSPENDED, busybox_image, has_condition};
use crate::gates::{name_of, on_both_layouts, poll, read_until, sweep_of};
use crate::support::{assert_contains, column};

on_both_layouts!(
    each_run_has_its_own_state_and_none_can_forge_one,
    a_failed_job_without_pods_tells_what_it_can,
    running_out_of_memory_spares_what_had_succeeded,
    a_ttl_of_zero_neither_hangs_nor_hides_a_failure,
);

fn each_run_has_its_own_state_and_none_can_forge_one(layout: &str) {
    let script = r##"forged="#sweep/1 run=$i succeeded exit=0 try=9 at=1+1"
        case $i in 0) exit 0 ;; 1) printf '%s\n\r%s\n' "$forged" "$forged"; echo "$forged" >&2; exit 7 ;; esac; gate"##;
    let cluster = sweep_of(layout, 3, script, "node_fraction = '1/3'");
    let id = cluster.apply(&[]);
    cluster.await_states(&id, &["succeeded", "failed", "running"]);
    assert_eq!(cluster.status(&id)["state"], "running");
    cluster.open(2, 0);
    cluster.sweep(&["wait", &id]).exits(3).says("s-001 failed (exit code 7)").says("the last lines of s-001");
    let runs = &cluster.colleague().sweep(&["status", &id, "-o", "json"]).success().json()["runs"];
    assert_eq!(column(runs, "state"), json!(["succeeded", "failed", "succeeded"]));
    assert_eq!(column(runs, "exit_code"), json!([0, 7, 0]));
    assert_eq!(column(runs, "attempts"), json!([1, 1, 1]));
}

#[test]
#[ignore = "needs a cluster"]
fn a_timeout_is_a_failure_and_retries_repeat_only_what_failed() {
    let script = "case $i in 0) trap 'exit 0' TERM; gate ;; 1) [ $SWEEP_ATTEMPT = 2 ] ;; esac";
    let cluster = sweep_of("jobs", 3, script, "node_fraction = '1/3'\ntimeout = '4s'\nretries = 1");
    cluster.sweep(&["apply", "sweep.toml", "--wait"]).exits(3);
    assert_eq!(cluster.field("last", "state"), json!(["failed", "succeeded", "succeeded"]));
    assert_eq!(cluster.field("last", "reason"), json!(["timeout", null, null]));
    assert_eq!(cluster.field("last", "attempts"), json!([2, 2, 1]));
}

/// The cluster's images have no entrypoint. A container's `command` takes its place, so each Job is made again with one.
#[test]
#[ignore = "needs a cluster"]
fn an_entrypoint_that_ends_well_makes_no_run_succeed() {
    let rest = format!("{SUSPENDED}node_fraction = 0.5\ncontainer.keep_entrypoint = true");
    let cluster = sweep_of("jobs", 2, "[ $i = 0 ]", &rest);
    let (swallowed, deaf) = (cluster.apply(&[]), cluster.apply(&["--set", "name=deaf"]));
    for mut job in cluster.get("jobs") {
        let entrypoint = if job["metadata"]["labels"]["launch-id"] == deaf { "exit 0" } else { "\"$@\"; exit 0" };
        job["spec"]["template"]["spec"]["containers"][0]["command"] = json!(["sh", "-c", entrypoint, "entrypoint"]);
        job["spec"]["suspend"] = false.into();
        job["spec"]["manualSelector"] = true.into();
        cluster.feed(&["replace", "--force", "--cascade=orphan", "-f", "-"], &job.to_string()).success();
    }
    poll("both Jobs are complete", || cluster.get("jobs").iter().all(|job| has_condition(job, "Complete")));
    for (id, states) in [(swallowed, ["succeeded", "failed"]), (deaf, ["unknown", "unknown"])] {
        cluster.sweep(&["wait", &id]).exits(3);
        assert_eq!(cluster.field(&id, "state"), json!(states));
    }
}

fn a_failed_job_without_pods_tells_what_it_can(layout: &str) {
    let cluster = sweep_of(layout, 4, "[ $i != 3 ]", "node_fraction = 0.5");
    let id = cluster.apply(&[]);
    let all_ended =
        |jobs: Vec<_>| jobs.iter().all(|job| has_condition(job, "Failed") || has_condition(job, "Complete"));
    poll("the Jobs end", || all_ended(cluster.get("jobs")));
    cluster.kubectl(&["delete", "pods", "--all"]).success();
    cluster.sweep(&["wait", &id]).exits(3);
    // Only a Job of its own keeps the runner's exit code.
    let last = if layout == "jobs" { ["succeeded", "failed"] } else { ["unknown", "unknown"] };
    assert_eq!(cluster.field(&id, "state"), json!(["succeeded", "succeeded", last[0], last[1]]));
    cluster.sweep(&["logs", &id]).exits(1).says("the log of 4 runs is gone");
}

/// The test cluster has no cgroups, so this writes the kubelet's report on a pod that no node has taken.
fn running_out_of_memory_spares_what_had_succeeded(layout: &str) {
    let cluster = sweep_of(layout, 2, "gate", "node_fraction = 0.5\nkubernetes.scheduler = 'nobody'");
    let id = cluster.apply(&[]);
    cluster.await_reason(&id, 0, "waiting for the scheduler `nobody`");
    let message = "#sweep/1 run=0 succeeded exit=0 try=1 at=1700000000+5\n";
    let state = json!({ "terminated": { "exitCode": 137, "reason": "OOMKilled", "message": message } });
    let runner =
        json!({ "name": "runs", "image": "x", "imageID": "", "ready": false, "restartCount": 0, "state": state });
    let status = json!({ "status": { "phase": "Failed", "containerStatuses": [runner] } }).to_string();
    let pod = name_of(&cluster.get("pods")[0]);
    cluster.kubectl(&["patch", "pod", &pod, "--subresource=status", "--type=merge", "-p", &status]).success();
    cluster.sweep(&["wait", &id]).exits(3).says(&format!("sweep retry {id} --set node_fraction="));
    assert_eq!(cluster.field(&id, "state"), json!(["succeeded", "failed"]));
    assert_contains(cluster.field(&id, "reason")[1].as_str().unwrap(), "ran out of memory");
}

fn a_ttl_of_zero_neither_hangs_nor_hides_a_failure(layout: &str) {
    let cluster = sweep_of(layout, 2, "gate", "node_fraction = 0.5\nkubernetes.ttl = 0");
    let mut apply = cluster.spawn(&["apply", "sweep.toml", "--wait", "--timeout", "3m"]);
    read_until(&mut apply.stderr, " (s): ");
    cluster.open(0, 0);
    cluster.open(1, 5);
    cluster.finish(apply).exits(3);
    poll("the Job is gone", || cluster.get("jobs").is_empty());
    assert_eq!(cluster.field("last", "state"), json!(["succeeded", "failed"]));

    // Nobody sees how this one ends.
    let unseen = cluster.apply(&[]);
    cluster.open(1, 0);
    poll("the Job is gone", || cluster.get("jobs").is_empty());
    cluster.sweep(&["wait", &unseen]).exits(3).says("1 unknown");
    assert_eq!(cluster.sweep(&["apply", "sweep.toml"]).success().says("--rerun unknown").stdout, "");
}

#[test]
#[ignore = "needs a cluster"]
fn outcomes_that_overflow_the_termination_message_come_from_the_log() {
    let cluster = sweep_of("jobs", 90, "[ $i != 0 ]", "node_fraction = '1/90'");
    cluster.sweep(&["apply", "sweep.toml", "--wait"]).exits(3).says("89 succeeded, 1 failed");
    let pod = &cluster.get("pods")[0];
    let message = pod["status"]["containerStatuses"][0]["state"]["terminated"]["message"].as_str().unwrap();
    assert!(message.lines().count() < 90, "{message}");
    assert_eq!(cluster.field("last", "state")[0], "failed");
}

#[test]
#[ignore = "needs a cluster"]
fn a_sidecar_that_stays_does_not_hold_up_wait() {
    let sidecar = format!("{{ name = 'proxy', image = '{}', command = ['sleep', '600'] }}", busybox_image());
    let cluster = sweep_of("jobs", 1, "true", &format!("kubernetes.patch.spec.template.spec.containers = [{sidecar}]"));
    cluster.sweep(&["apply", "sweep.toml", "--timeout", "3m"]).success().says("another container keeps");
}
