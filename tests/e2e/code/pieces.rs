//! Snapshots that travel in several ConfigMaps.

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::cluster::Cluster;
use crate::controllers::Controller;
use crate::relay::{Fault, Relay};
use crate::support::{eventually, signal};

/// Returns a project with a file of this size that does not compress, and what its run prints if that arrives whole.
fn project(bytes: usize, settings: &str) -> (Cluster, String) {
    let command = "command = ['sh', '-c', 'sha256sum <weights.bin; [ -z \"$FAIL\" ]']";
    let cluster = Cluster::with(&format!("{command}\ncode.from = 'snapshot'\n{settings}"));
    let mut weights = vec![0; bytes];
    fastrand::Rng::with_seed(0).fill(&mut weights);
    let sha256: String = Sha256::digest(&weights).iter().map(|byte| format!("{byte:02x}")).collect();
    cluster.write("weights.bin", weights);
    (cluster, format!("{sha256}  -\n"))
}

/// Only their names are asked for.
fn pieces(cluster: &Cluster) -> usize {
    cluster.kubectl(&["get", "configmaps", "--no-headers"]).success().stdout.matches("-code").count()
}

#[test]
#[ignore = "needs a cluster"]
fn the_largest_snapshot_is_sent_once_before_any_job_and_read_only_by_pods_and_show() {
    let (cluster, printed) = project(33_500_000, "env.FAIL = 'yes'\nresources.memory = '32M'");
    let relay = Relay::start(&cluster, |_| Fault::None);
    let sent = |relay: &Relay, from: usize| {
        let made = relay
            .requests()
            .split_off(from)
            .into_iter()
            .filter(|own| own.method == "POST" && !own.path.contains("dryRun"));
        made.map(|request| if request.creates_job() { 'J' } else { 'C' }).collect::<String>()
    };
    cluster.sweep(&["apply", "sweep.toml", "--launch-id", "x"]).success();
    // The first piece and the runner follow the Job that claims the id.
    assert_eq!((sent(&relay, 0), pieces(&cluster)), ("C".repeat(31) + "JCC", 32));
    cluster.sweep(&["wait", "x"]).exits(3);
    assert_eq!(cluster.printed("x"), printed);

    let before = relay.requests().len();
    cluster.sweep(&["retry", "x", "--set", "env.FAIL=''"]).success();
    assert_eq!(sent(&relay, before), "JC");
    for command in [&["wait", "x"][..], &["status", "x"], &["list"], &["show", "x"]] {
        cluster.sweep(command).success();
    }
    assert!(relay.requests().iter().all(|request| !request.path.contains("-x-code")));

    let colleague = cluster.colleague();
    colleague.sweep(&["show", "x", "--code", "then"]).success();
    assert_eq!(colleague.shell("sha256sum <then/weights.bin") + "\n", printed);
    cluster.sweep(&["delete", "x"]).success();
    cluster.assert_nothing_is_left();
    cluster.sweep(&["show", "x", "--code", "../then"]).exits(1).says("cannot be had");

    cluster.shell("head -c 100000 weights.bin >more.bin");
    cluster.sweep(&["plan"]).success().says("up to 33,554,432 bytes travel with a launch");
}

#[test]
#[ignore = "needs a cluster"]
fn a_quota_or_a_kill_leaves_no_piece_unnoticed_and_a_pod_refuses_a_changed_one() {
    let (cluster, _) = project(2_500_000, "");
    let quota = json!({ "apiVersion": "v1", "kind": "ResourceQuota", "metadata": { "name": "few" }, "spec": { "hard": { "count/configmaps": "2" } } });
    cluster.feed(&["apply", "-f", "-"], &quota.to_string()).success();
    cluster
        .sweep(&["apply", "sweep.toml"])
        .exits(1)
        .says("a ConfigMap for each MiB")
        .says("nothing of the launch is left");
    cluster.assert_nothing_is_left();
    cluster.kubectl(&["delete", "resourcequota", "few"]).success();

    let is_an_upload = |request: &crate::relay::Request| request.method == "POST" && !request.path.contains("dryRun");
    let relay =
        Relay::start(&cluster, move |request| if is_an_upload(request) { Fault::StoreThenHang } else { Fault::None });
    let apply = cluster.spawn(&["apply", "sweep.toml", "--launch-id", "killed"]);
    eventually("the pieces are there", || pieces(&cluster) == 2);
    signal(&apply, rustix::process::Signal::KILL);
    cluster.finish(apply);
    relay.set_rule(|_| Fault::None);
    let again = cluster.sweep(&["apply", "sweep.toml", "--launch-id", "killed"]).exits(1);
    again.says("`sweep delete killed`");
    cluster.sweep(&["delete", "killed"]).success();
    cluster.assert_nothing_is_left();

    let mut objects =
        cluster.sweep(&["apply", "sweep.toml", "--launch-id", "x", "--dry-run", "-o", "json"]).success().json();
    objects["items"][1]["binaryData"] = objects["items"][0]["binaryData"].clone();
    cluster.feed(&["create", "-f", "-"], &objects.to_string()).success();
    cluster.sweep(&["wait", "x"]).exits(3);
    assert_eq!(cluster.status("x")["runs"][0]["reason"], "the code snapshot does not match its checksum");
    cluster.sweep(&["show", "x", "--code", "../then"]).exits(1).says("does not match its checksum");
}

#[test]
#[ignore = "needs a cluster"]
fn the_later_batches_of_a_search_mount_the_pieces_of_its_first() {
    let (cluster, printed) = project(2_500_000, "max_failures = 1\nrefill = false\ngrid.n = [0, 1]");
    let id = cluster.apply(&["--canary", "--wait"]);
    assert_eq!(cluster.sweep(&["logs", &id, "1"]).success().stdout, printed);
    assert_eq!(cluster.sweep(&["show", &id, "-o", "json"]).success().json()["later_batches"][0]["kind"], "addition");
    assert_eq!(pieces(&cluster), 3);
}

#[test]
#[ignore = "needs a cluster"]
fn a_run_ai_workload_mounts_each_piece() {
    let (cluster, printed) = project(2_500_000, "target = 'runai'\nrunai = { form = 'workloads', project = 'lab' }");
    let _controller = Controller::runai(&cluster);
    assert_eq!(cluster.printed(&cluster.apply(&["--wait", "-n", &cluster.namespace])), printed);
}
