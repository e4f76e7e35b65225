//! Pods that take run after run: under a quota, when their logs are gone, and when they are handed more.

use std::process::Child;

use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::gates::{on_both_layouts, poll, sweep_of};
use crate::lost::evict;
use crate::support::{assert_contains, column};

on_both_layouts!(runs_that_were_handed_over_outlive_an_eviction);

#[test]
#[ignore = "needs a cluster"]
fn apply_sizes_itself_to_a_quota() {
    let cluster = sweep_of("jobs", 40, "echo $CUDA_VISIBLE_DEVICES", "node_fraction = 0.25\nresources.gpu = 1");
    cluster.write("sweep.toml", cluster.read("sweep.toml").replace("kubernetes.layout = 'jobs'", ""));
    cluster.kubectl(&["create", "quota", "team", "--hard=requests.nvidia.com/gpu=2"]).success();
    poll("the quota counts", || {
        cluster.kubectl(&["get", "quota", "team", "-o", "json"]).json()["status"]["used"].is_object()
    });
    assert_contains(&cluster.sweep(&["doctor", "sweep.toml"]).stdout, "max_parallel = 2");
    let applied = cluster.sweep(&["apply", "sweep.toml", "--wait"]).success();
    applied.says("so this launch has max_parallel = 2").says("40 succeeded");
    assert_eq!(cluster.get("pods").len(), 2);

    cluster.sweep(&["delete", "last"]).success();
    cluster.write("sweep.toml", cluster.read("sweep.toml").replace("echo $CUDA_VISIBLE_DEVICES", "gate"));
    let id = cluster.apply(&["--set=name=other", "--set=max_parallel=3"]);
    poll("status names the setting", || cluster.sweep(&["status", &id]).stdout.contains("`max_parallel`"));
}

#[test]
#[ignore = "needs a cluster"]
fn every_outcome_and_value_of_a_long_queue_outlives_the_start_of_its_log() {
    // The first run prints more than a kubelet keeps of a log, after the others have ended.
    let script = r#"if [ $i = 0 ]; then echo "top1 is 7"; until [ -e /tmp/last ]; do sleep 0.2; done
        yes "$(printf %03000d 0)" | head -n 25000; until [ -e /tmp/rotated ]; do sleep 0.2; done; fi
        [ $i = 0 ] || echo "top1 is $i"; [ $i != 119 ] || : >/tmp/last; echo loss=$i.5; [ $((i % 7)) != 3 ]"#;
    let metrics = "metrics = { loss = 'min', top = { goal = 'max', pattern = 'top1 is (\\d+)' } }";
    let cluster = sweep_of("jobs", 120, script, &format!("node_fraction = 0.5\nmax_parallel = 1\n{metrics}"));
    let id = cluster.apply(&[]);
    let pod = cluster.running_pods().remove(0);
    let start = cluster.api.path(crate::api::PODS, &format!("/{pod}/log?limitBytes=2000"));
    poll("the log has begun", || cluster.api.read(&start).is_some_and(|log| !log.is_empty()));
    poll("the log has rotated", || {
        cluster
            .api
            .read(&start)
            .is_some_and(|log| !log.contains("run=0 running exit=- try=1 at") || log.contains("again"))
    });
    cluster.exec(&pod, ": >/tmp/rotated");
    poll("the pod has ended", || cluster.get("pods")[0]["status"]["phase"] == "Failed");

    // This machine has never seen the launch before.
    let rows = cluster.colleague().sweep(&["results", &id, "-o", "json", "--sort", "n"]).success().json();
    for (run, row) in rows.as_array().unwrap().iter().enumerate() {
        let (state, top) = (if run % 7 == 3 { "failed" } else { "succeeded" }, if run == 0 { 7 } else { run });
        let expected = json!([state, { "loss": run as f64 + 0.5, "top": top as f64 }]);
        assert_eq!(json!([row["state"], row["metrics"]]), expected, "run {run}");
    }
    assert_eq!(rows.as_array().unwrap().len(), 120);
}

#[test]
#[ignore = "needs a cluster"]
fn a_success_that_no_command_saw_is_not_repeated_after_its_pod_is_deleted() {
    let script = r#"echo x >>"$SWEEP_RUN_DIR/starts"; echo "start $(wc -l <"$SWEEP_RUN_DIR/starts")"; [ $i = 0 ] || [ -e "$SWEEP_RUN_DIR/go" ] || { : >"$SWEEP_RUN_DIR/go"; gate; }"#;
    let cluster = sweep_of("jobs", 2, script, "node_fraction = 0.5\noutput = '/data'\nkubernetes.max_restarts = 0");
    let mount = format!("mounts = [{{ host_path = '/var/lib/{}', path = '/data' }}]", cluster.namespace);
    cluster.write("sweep.toml", cluster.read("sweep.toml") + &mount);
    let id = cluster.apply(&[]);
    cluster.await_lines("run=0 succeeded", 1);
    cluster.kubectl(&["delete", "pods", "--all"]).success();
    poll("the Job has failed", || crate::cluster::has_condition(&cluster.get("jobs")[0], "Failed"));
    assert_eq!(cluster.field(&id, "state"), json!(["unknown", "unknown"]));
    cluster.sweep(&["apply", "sweep.toml"]).says("unknown");
    assert_eq!(cluster.get("jobs").len(), 1);
}

fn add(cluster: &Cluster, id: &str, values: &[usize]) -> Child {
    let configs: Value = values.iter().map(|n| json!({ "n": n })).collect();
    cluster.write("order", format!("{}\n", json!({ "add": configs })));
    let order = std::fs::File::open(cluster.path("order")).unwrap();
    cluster.program(env!("CARGO_BIN_EXE_sweep")).args(["pipe", id]).stdin(order).spawn().unwrap()
}

fn runs_that_were_handed_over_outlive_an_eviction(layout: &str) {
    let cluster = sweep_of(layout, 1, "echo start; [ $i = 1 ] || gate", "node_fraction = 0.5\nmax_parallel = 1");
    let id = cluster.apply(&["--for-pipe"]);
    let pod = cluster.running_pods().remove(0);
    let pipe = add(&cluster, &id, &[1, 2, 3]);
    cluster.await_states(&id, &["running", "succeeded", "running", "queued"]);
    cluster.sweep(&["cancel", &id, "0", "3"]).success();
    cluster.await_states(&id, &["cancelled", "succeeded", "running", "cancelled"]);
    assert_eq!(cluster.get("pods").len(), 1);

    evict(&cluster, &pod);
    poll("another pod runs", || cluster.running_pods() != [pod.as_str()]);
    cluster.await_lines("[s-002] start", 1);
    cluster.open(2, 0);
    cluster.finish(pipe).success();
    let states = json!(["cancelled", "succeeded", "succeeded", "cancelled"]);
    assert_eq!(column(&cluster.colleague().sweep(&["status", &id, "-o", "json"]).json()["runs"], "state"), states);
    assert!(!cluster.pod_logs().contains("[s-001] start"));
    cluster.sweep(&["delete", &id]).success();
    cluster.assert_nothing_is_left();
}

#[test]
#[ignore = "needs a cluster"]
fn runs_that_come_as_a_pod_ends_start_once_in_their_own() {
    // This holds the first runner after its last look in the inbox.
    let hook = "env.HOLD = 'echo closing; until [ -e /tmp/go-9 ]; do sleep 0.2; done'";
    let cluster = sweep_of("jobs", 1, "echo start", hook);
    let manifests = cluster
        .sweep(&["apply", "sweep.toml", "--for-pipe", "--launch-id=a", "--dry-run=server", "-o", "json"])
        .success();
    let held = manifests.stdout.replace("sweep_linger=15", r#"sweep_linger=1 sweep_hook_exit=$$HOLD"#);
    cluster.feed(&["create", "-f", "-"], &held).success();
    cluster.await_lines("closing", 1);
    let pod = cluster.running_pods().remove(0);
    let pipe = add(&cluster, "a", &[1]);
    poll("the offer is made", || {
        cluster.get("configmaps").iter().any(|found| found["data"].to_string().contains("sweep_add"))
    });
    assert_eq!(cluster.field("a", "state"), json!(["succeeded", "queued"]));
    cluster.exec(&pod, ": >/tmp/go-9");
    cluster.finish(pipe).success();
    assert_eq!(cluster.field("a", "state"), json!(["succeeded", "succeeded"]));
    assert_eq!((cluster.get("pods").len(), cluster.pod_logs().matches("[s-001] start").count()), (2, 1));
}

#[test]
#[ignore = "needs a cluster"]
fn many_jobs_share_one_runner_if_the_user_may_make_config_maps() {
    let cluster = sweep_of("jobs", 21, "echo ran", "kubernetes.patch.spec.suspend = true");
    let id = cluster.apply(&[]);
    let jobs = cluster.get("jobs");
    assert!(jobs.iter().all(|job| job.to_string().len() < 12_000));
    let name = jobs[0]["metadata"]["name"].as_str().unwrap();
    cluster.kubectl(&["patch", "job", name, "-p", r#"{"spec": {"suspend": false}}"#]).success();
    cluster.await_lines("] ran", 1);
    cluster.sweep(&["delete", &id]).success();
    cluster.assert_nothing_is_left();

    cluster.use_member(&["sweep"]);
    cluster.apply(&["--set=name=other"]);
    assert_eq!((cluster.get("jobs").len(), cluster.get("configmaps").len()), (21, 0));
}
