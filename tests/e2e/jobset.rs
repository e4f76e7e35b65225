//! The jobset target, with the real CRD, and a stand-in for its controller unless the cluster has the real one.

use serde_json::{Value, json};

use crate::cluster::{Cluster, has_condition};
use crate::controllers::{Controller, install_jobset_crd};
use crate::gates::{begin_wait, name_of, poll, sweep_of};
use crate::relay::{Fault, Relay};
use crate::support::{REPOSITORY, assert_contains, column};

const TWO_NODES: &str = "resources.nodes = 2\n";

/// In the script, `$w` is the worker's number.
fn sweep(runs: usize, script: &str, more: &str) -> (Option<Controller>, Cluster) {
    let cluster = sweep_of("jobs", runs, &format!("w=$SWEEP_WORKER\n{script}"), &format!("target = 'jobset'\n{more}"));
    (Controller::jobset(&cluster), cluster)
}

/// Returns the state, the exit code and the loss in the description of the launch's one run.
fn outcome_in_folder(cluster: &Cluster, id: &str) -> serde_json::Value {
    cluster.sweep(&["cp", id, "--include=sweep-run.json", "--to=got"]).success();
    let file =
        crate::support::files_beneath(&cluster.path("got")).into_iter().find(|file| file.ends_with("sweep-run.json"));
    let text = std::fs::read(file.unwrap()).unwrap();
    let outcome = &serde_json::from_slice::<serde_json::Value>(&text).unwrap()["outcome"];
    json!([outcome["state"], outcome["exit_code"], outcome["metrics"]["loss"]["last"]])
}

/// Gives the sweep an `output`, which all workers share.
fn apply_with_output(cluster: &Cluster, more: &[&str]) -> String {
    let mount = format!("mounts=[{{ host_path = '/var/lib/{}', path = '/data' }}]", cluster.namespace);
    cluster.apply(&[&["--set", &mount, "--set", "output=/data"], more].concat())
}

fn pod_of(cluster: &Cluster, worker: usize) -> String {
    cluster.running_pods().into_iter().find(|pod| pod.contains(&format!("-worker-0-{worker}-"))).unwrap()
}

#[test]
#[ignore = "needs a cluster"]
fn each_worker_has_its_rank_and_all_must_succeed_with_outside_data() {
    let script =
        r#"echo "rank $PET_NODE_RANK of $PET_NNODES at $PET_MASTER_ADDR:$MASTER_PORT $TOKEN"; [ $w = 0 ] || gate"#;
    let (_controller, cluster) = sweep(1, script, &format!("{TWO_NODES}secrets.TOKEN.file = 'token'"));
    cluster.write("token", "a-long-secret");
    let id = cluster.apply(&["--launch-id", "two"]);
    poll("worker 0 is done", || cluster.get("pods").iter().any(|pod| pod["status"]["phase"] == "Succeeded"));
    cluster.await_lines("] rank", 2);
    assert_eq!(cluster.field(&id, "state"), json!(["running"]));
    assert_eq!(cluster.get("secrets")[0]["metadata"]["ownerReferences"][0]["kind"], "JobSet");
    let wait = begin_wait(&cluster, &id);
    cluster.open(0, 0);
    cluster.finish(wait).success();
    assert_eq!(cluster.logs(&[&id, "0"]), "rank 0 of 2 at s-two-0-worker-0-0.s-two-0:29500 [secret]\n");
    assert_contains(&cluster.logs(&[&id, "0", "--worker", "1"]), "rank 1 of 2 at s-two-0-worker-0-0.");
    cluster.sweep(&["logs", &id, "--worker", "2"]).exits(2).says("has 2 workers");

    // Another machine needs no `--target`, and the JobSet speaks for pods that are gone.
    cluster.kubectl(&["delete", "pods", "--all"]).success();
    let colleague = cluster.colleague();
    assert_eq!(colleague.sweep(&["status", &id, "-o", "json"]).success().json()["state"], "succeeded");
    let listed = cluster.colleague().sweep(&["list", "-o", "json"]).success().json();
    assert_eq!(column(&listed, "target"), json!(["jobset"]));
    cluster.colleague().sweep(&["delete", &id]).success().says(": 1 JobSet");
    assert_eq!(cluster.get("jobsets"), Vec::<Value>::new());
    cluster.assert_nothing_is_left();
}

#[test]
#[ignore = "needs a cluster"]
fn a_failed_worker_restarts_all_and_then_fails_the_run_with_outside_data() {
    // Worker 0 always succeeds first, which must not let a later attempt skip the run.
    let script = r#"echo loss=1$w; cd "$SWEEP_RUN_DIR"; : >"$w.$SWEEP_ATTEMPT"; [ $w = 1 ] || exit 0
        until [ -e 0.$SWEEP_ATTEMPT ]; do sleep 0.2; done; sleep 1; echo [01].*; [ $SWEEP_ATTEMPT = 3 ] || exit 7"#;
    // The runner carries the first, and the second is read from a log.
    let metrics = "metrics = { loss = 'min', digit = { goal = 'min', pattern = 'loss=1(.)' } }";
    let (_controller, cluster) = sweep(1, script, &format!("{TWO_NODES}retries = 1\n{metrics}"));
    let id = apply_with_output(&cluster, &[]);
    cluster.sweep(&["wait", &id, "--timeout", "3m"]).exits(3).says("worker 1: the program failed");
    let run = &cluster.status(&id)["runs"][0];
    assert_eq!((&run["exit_code"], &run["attempts"]), (&json!(7), &json!(2)));
    assert_eq!(cluster.logs(&[&id, "0"]), "loss=11\n0.1 0.2 1.1 1.2\n");
    let assert_metrics_are_worker_0s = || {
        let metrics = cluster.sweep(&["results", &id, "-o", "json"]).success().json()[0]["metrics"].take();
        assert_eq!((metrics["loss"].as_f64(), metrics["digit"].as_f64()), (Some(10.0), Some(0.0)));
    };
    assert_metrics_are_worker_0s();
    assert_eq!(outcome_in_folder(&cluster, &id), json!(["failed", 7, 10]));

    cluster.sweep(&["retry", &id, "--timeout", "3m"]).success();
    assert_eq!(cluster.field(&id, "attempts"), json!([3]));
    assert_metrics_are_worker_0s();
    assert_eq!(outcome_in_folder(&cluster, &id), json!(["succeeded", 0, 10]));
    cluster.sweep(&["delete", &id]).success();
    assert!(cluster.logs(&[&id, "0", "--worker", "1"]).starts_with("loss=11\n"));
}

#[test]
#[ignore = "needs a cluster"]
fn workers_move_an_earlier_launchs_folder_aside_once_with_outside_data() {
    let script = r#"cd "$SWEEP_RUN_DIR"; : >"$SWEEP_LAUNCH_ID.$w"
        until [ -e $SWEEP_LAUNCH_ID.0 ] && [ -e $SWEEP_LAUNCH_ID.1 ]; do sleep 0.2; done; echo [ab].* $(ls .. | wc -l)"#;
    let (_controller, cluster) = sweep(1, script, TWO_NODES);
    apply_with_output(&cluster, &["--launch-id", "a", "--timeout", "3m"]);
    // A colleague knows nothing of that success, and so asks for no rerun.
    cluster.sweep(&["delete", "a"]).success();
    std::fs::remove_dir_all(cluster.path("../state")).unwrap();
    apply_with_output(&cluster, &["--launch-id", "b", "--timeout", "3m"]);
    assert_eq!(cluster.logs(&["b", "0"]), "b.0 b.1 2\n");
}

#[test]
#[ignore = "needs a cluster"]
fn an_eviction_restarts_all_and_a_cancel_stops_all_and_keeps_their_logs_with_outside_data() {
    let script = r#"trap 'sleep $w; echo saved $w; exit 0' TERM; echo attempt $SWEEP_ATTEMPT; gate"#;
    let (_controller, cluster) = sweep(1, script, TWO_NODES);
    let id = cluster.apply(&[]);
    cluster.await_lines("] attempt 1", 2);
    let wait = begin_wait(&cluster, &id);
    let pod = pod_of(&cluster, 1);
    let eviction = json!({ "apiVersion": "policy/v1", "kind": "Eviction", "metadata": { "name": pod } });
    let path = format!("/api/v1/namespaces/{}/pods/{pod}/eviction", cluster.namespace);
    cluster.feed(&["create", "--raw", &path, "-f", "-"], &eviction.to_string()).success();
    cluster.await_lines("] attempt 2", 2);

    cluster.sweep(&["cancel", &id]).success().says("1 cancelled");
    cluster.finish(wait).exits(3).says("1 cancelled");
    poll("the set has failed", || has_condition(&cluster.get("jobsets")[0], "Failed"));
    for worker in ["0", "1"] {
        assert_contains(&cluster.logs(&[&id, "0", "--worker", worker]), &format!("saved {worker}"));
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_timeout_ends_the_workers_of_every_slice_by_stand_in_with_outside_data() {
    // Without the chips and their selectors, these are four small pods. The real controller would want a
    // node pool for each slice.
    let patch =
        "kubernetes.template = 'any-node.j2'\nresources = { accelerator = 'v4-16', slices = 2 }\ntimeout = '2s'";
    let (_controller, cluster) =
        sweep(1, r#"echo "worker $w of $SWEEP_WORKERS in $MEGASCALE_SLICE_ID"; [ $w != 3 ] || gate"#, patch);
    let template = std::fs::read_to_string(format!("{REPOSITORY}/templates/job.yaml.j2")).unwrap();
    let template =
        template.replace("(\"resources\", container.resources)", "(\"resources\", {'limits': {'google.com/tpu': 0}})");
    let node = name_of(&cluster.kubectl(&["get", "nodes", "-o", "json"]).json()["items"][0]);
    cluster.write(
        "any-node.j2",
        template.replace("kubernetes.node_selector", &format!("{{'kubernetes.io/hostname': '{node}'}}")),
    );
    let id = cluster.apply(&[]);
    cluster.sweep(&["wait", &id, "--timeout", "3m"]).exits(3).says("worker 3: timeout");
    assert_eq!(cluster.logs(&[&id, "0"]), "worker 3 of 4 in 1\n");
}

#[test]
#[ignore = "needs a cluster"]
fn runs_that_share_a_node_are_packed_and_other_targets_do_not_count_them_with_outside_data() {
    let (_controller, cluster) = sweep(2, "exit $i", "node_fraction = 0.5");
    cluster.sweep(&["apply", "sweep.toml", "--launch-id", "packed", "--timeout", "3m"]).exits(3);
    assert_eq!(cluster.get("jobsets").len(), 1);
    cluster.kubectl(&["delete", "pods", "--all"]).success();
    let status = cluster.colleague().sweep(&["status", "packed", "-o", "json"]).success().json();
    assert_eq!(column(&status["runs"], "state"), json!(["succeeded", "failed"]));

    let plain = ["apply", "sweep.toml", "--target", "kubernetes", "--set", "kubernetes.patch.spec.suspend=true"];
    cluster.sweep(&[&plain[..], &["--launch-id", "packed"]].concat()).exits(1).says("--target jobset");
    cluster.sweep(&plain).success().says("2 runs in 1 container");
}

#[test]
#[ignore = "needs a cluster"]
fn kueue_says_why_a_set_is_queued_and_it_can_be_cancelled_there_by_stand_in_with_outside_data() {
    let (_controller, cluster) =
        sweep(1, "true", &format!("{TWO_NODES}kubernetes.queue = 'team'\njobset.patch.spec.suspend = true"));
    crate::controllers::install_kueue_crd(&cluster, "workloads");
    let id = cluster.apply(&[]);
    let set = cluster.get("jobsets").remove(0);
    let template = &set["spec"]["replicatedJobs"][0]["template"]["spec"]["template"];
    let workload = json!({
        "apiVersion": "kueue.x-k8s.io/v1beta2",
        "kind": "Workload",
        "metadata": { "name": "w", "labels": { "kueue.x-k8s.io/job-uid": set["metadata"]["uid"] } },
        "spec": { "queueName": "team", "podSets": [{ "name": "worker", "count": 2, "template": template }] },
    });
    let create = ["create", "--validate=strict", "-f", "-"];
    poll("Workloads are served", || cluster.feed(&create, &workload.to_string()).code == 0);
    assert_eq!(cluster.await_reason(&id, 0, "queued in Kueue")["state"], "queued");

    poll("it has its Job", || cluster.get("jobs").len() == 1);
    cluster.sweep(&["cancel", &id]).success().says("1 cancelled");
    cluster
        .kubectl(&["patch", "jobset", &name_of(&set), "--type=merge", "-p", r#"{"spec":{"suspend":false}}"#])
        .success();
    poll("the set has failed", || has_condition(&cluster.get("jobsets")[0], "Failed"));
    assert_eq!((cluster.field(&id, "state"), cluster.pod_logs()), (json!(["cancelled"]), String::new()));
}

#[test]
#[ignore = "needs a cluster"]
fn the_server_takes_every_kind_of_set_and_its_jobs_with_outside_data() {
    let cluster = sweep_of("jobs", 1, "true", "target = 'jobset'\nkubernetes.ttl = '1d'");
    install_jobset_crd(&cluster);
    for sets in [
        &["resources.gpu=1"][..],
        &["resources.accelerator=h100-mega-80gb-8", "resources.nodes=4"],
        &["resources.accelerator=h100-mega-80gb-8", "resources.nodes=4", "kubernetes.queue=q"],
        &["resources.accelerator=tpu7x-128", "resources.slices=2"],
        &["resources.accelerator=v5litepod-16", "resources.slices=2", "jobset.pathways.scratch=gs://b/tmp"],
    ] {
        let apply = |flags: &[&str]| {
            let sets = sets.iter().flat_map(|set| ["--set", set]);
            cluster.sweep(
                &["apply", "sweep.toml"].into_iter().chain(flags.iter().copied()).chain(sets).collect::<Vec<_>>(),
            )
        };
        apply(&["--dry-run=server"]).success();
        // The CRD checks a Job's fields, but not the rules between them.
        let set = &apply(&["--dry-run", "-o", "json"]).success().json()["items"][0];
        for replicated in set["spec"]["replicatedJobs"].as_array().unwrap() {
            let spec = &replicated["template"]["spec"];
            let job = json!({ "apiVersion": "batch/v1", "kind": "Job", "metadata": { "name": "j" }, "spec": spec });
            cluster.feed(&["create", "--dry-run=server", "--validate=strict", "-f", "-"], &job.to_string()).success();
        }
    }
    cluster.sweep(&["apply", "sweep.toml", "--set", "jobset.patch.spec.suspnd=true"]).exits(1).says("spec.suspnd");
    assert_eq!(cluster.get("jobsets"), Vec::<Value>::new());
}

#[test]
#[ignore = "needs a cluster"]
fn a_failed_launch_is_rolled_back_and_a_set_that_cannot_be_deleted_is_not_called_gone_with_outside_data() {
    let (_controller, cluster) = sweep(3, "gate", "jobset.patch.spec.suspend = true");
    let mut creates = 0;
    let relay = Relay::start(&cluster, move |request| {
        creates += usize::from(request.creates_job());
        if request.creates_job() && creates == 3 { Fault::Refuse(403, "Forbidden") } else { Fault::None }
    });
    cluster.sweep(&["apply", "sweep.toml"]).exits(1).says("nothing of the launch is left");
    assert_eq!(cluster.get("jobsets"), Vec::<Value>::new());

    let id = cluster.apply(&[]);
    relay.set_rule(|request| match request.method == "DELETE" && request.path.contains("/jobsets/") {
        true => Fault::Refuse(403, "Forbidden"),
        false => Fault::None,
    });
    cluster.sweep(&["delete", &id]).exits(1).says("injected Forbidden");
}

#[test]
#[ignore = "needs a cluster"]
fn a_cluster_without_jobsets_gets_a_remedy() {
    let cluster = sweep_of("jobs", 1, "true", "target = 'jobset'");
    let _relay = Relay::start(&cluster, |request| match request.path.contains("jobset.x-k8s.io") {
        true => Fault::Refuse(404, "NotFound"),
        false => Fault::None,
    });
    cluster.sweep(&["apply", "sweep.toml"]).exits(1).says("it has no JobSets").says("https://jobset.sigs.k8s.io");
}

/// With `retries`, the set's own count is taken, so the runners keep the other.
#[test]
#[ignore = "needs a cluster"]
fn a_set_with_retries_is_not_restarted_for_ever_with_outside_data() {
    let more = format!("{TWO_NODES}retries = 1\nkubernetes.max_restarts = 0");
    let (_controller, cluster) = sweep(1, "echo attempt $SWEEP_ATTEMPT; gate", &more);
    let id = cluster.apply(&[]);
    for attempt in ["] attempt 1", "] attempt 2"] {
        cluster.await_lines(attempt, 2);
        crate::lost::evict(&cluster, &pod_of(&cluster, 1));
    }
    poll("the set has failed", || has_condition(&cluster.get("jobsets")[0], "Failed"));
    assert_eq!(cluster.await_reason(&id, 0, "evicted too often")["state"], "failed");
}

#[test]
#[ignore = "needs a cluster"]
fn a_gate_that_nothing_lifts_is_named_with_outside_data() {
    let (_controller, cluster) = sweep(1, "true", &format!("{TWO_NODES}jobset.topology = 'gate'"));
    assert_contains(&cluster.sweep(&["doctor", "sweep.toml"]).stdout, "no `topology-scheduler`");
    let run = cluster.await_reason(&cluster.apply(&[]), 0, "held by the scheduling gate");
    assert_contains(run["remedy"].as_str().unwrap(), "jobset.topology");
}
