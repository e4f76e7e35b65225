//! `retry`, a second `apply`, and both from a machine that has never seen the launch.

use serde_json::json;

use crate::cluster::{Cluster, SUSPENDED};
use crate::gates::{name_of, on_both_layouts, poll, sweep_of};
use crate::support::column;

on_both_layouts!(retry_repeats_only_what_failed, a_colleague_can_steer_a_launch_with_a_snapshot);

fn retry_repeats_only_what_failed(layout: &str) {
    let script = "echo share $SWEEP_NODE_FRACTION; [ $i = 0 ] || [ $SWEEP_ATTEMPT = 3 ]";
    let cluster = sweep_of(layout, 2, script, "node_fraction = 0.5");
    cluster.sweep(&["apply", "sweep.toml", "--wait"]).exits(3);
    cluster.sweep(&["retry", "last", "--wait"]).exits(3);
    assert_eq!(cluster.field("last", "attempts"), json!([1, 2]));
    cluster.sweep(&["retry", "last", "--set", "node_fraction=1", "--wait"]).success().says("2 succeeded");
    assert_eq!(cluster.field("last", "attempts"), json!([1, 3]));
    assert_eq!(cluster.logs(&["last"]), "[s-000] share 1/2\n[s-001] share 1\n");
    assert_eq!(cluster.get("jobs").len(), 3);
    assert_eq!(cluster.pod_logs().matches("[s-000]").count(), 1);

    // Of a longer grid, only the new run is left to do.
    let added = cluster.apply(&["--set", "grid.n=[0, 1, 5]"]);
    assert_eq!(cluster.field(&added, "index"), json!([2]));
}

fn a_colleague_can_steer_a_launch_with_a_snapshot(layout: &str) {
    let script = "cat note.txt; [ $i = 0 ] || [ -n \"$MENDED\" ] || gate";
    let cluster = sweep_of(layout, 2, script, "node_fraction = 0.5\ncode.from = 'snapshot'");
    cluster.write("note.txt", "as launched\n");
    let id = cluster.apply(&[]);
    cluster.await_states(&id, &["succeeded", "running"]);

    let second = cluster.colleague();
    second.write("sweep.toml", cluster.read("sweep.toml")).write("note.txt", "as launched\n");
    assert_eq!(second.sweep(&["apply", "sweep.toml"]).success().says("nothing to launch").stdout, "");

    let colleague = cluster.colleague();
    cluster.open(1, 1);
    colleague.sweep(&["wait", &id]).exits(3);
    colleague.sweep(&["retry", &id, "--set", "env.MENDED=yes", "--wait"]).success();
    assert_eq!(colleague.sweep(&["logs", &id, "1"]).success().stdout, "as launched\n");
    let status = colleague.sweep(&["status", &id, "-o", "json"]).success().json();
    assert_eq!(column(&status["runs"], "attempts"), json!([1, 2]));
    assert_eq!(cluster.field(&id, "state"), json!(["succeeded", "succeeded"]));
    colleague.sweep(&["delete", &id]).success();
    cluster.assert_nothing_is_left();
}

#[test]
#[ignore = "needs a cluster"]
fn a_second_apply_reads_every_page_and_starts_nothing() {
    let cluster = sweep_of("jobs", 1200, "true", &format!("node_fraction = 0.5\n{SUSPENDED}"));
    let id = cluster.apply(&[]);
    let colleague = cluster.colleague();
    colleague.write("sweep.toml", cluster.read("sweep.toml"));
    assert_eq!(colleague.sweep(&["apply", "sweep.toml"]).success().says("skipping 1,200 runs").stdout, "");
    assert_eq!(cluster.field(&id, "state"), json!(vec!["queued"; 1200]));
    cluster.sweep(&["delete", &id]).success().says("600 Jobs");
}

#[test]
#[ignore = "needs a cluster"]
fn the_least_role_serves_a_whole_launch() {
    let cluster =
        sweep_of("jobs", 3, "echo ran; [ $i = 0 ] || [ $SWEEP_ATTEMPT = 2 ] || gate", "node_fraction = '1/3'");
    cluster.use_member(&["sweep"]);
    let id = cluster.apply(&[]);
    poll("all runs have begun", || cluster.pod_logs().matches("] ran").count() == 3);
    cluster.sweep(&["cancel", &id, "2"]).success().says("does not hold for a pod that is made later");
    cluster.await_states(&id, &["succeeded", "running", "cancelled"]);
    cluster.open(1, 1);
    cluster.sweep(&["wait", &id]).exits(3);
    cluster.sweep(&["retry", &id, "1", "2", "--follow"]).success().says("[s-002] ran").says("3 succeeded");
    assert_eq!(cluster.get("jobs").iter().filter(|job| name_of(job).contains("-r1-")).count(), 1);
    assert_eq!(cluster.logs(&[&id, "0"]), "ran\n");
    assert!(cluster.sweep(&["list"]).success().stdout.contains(&id));
    cluster.sweep(&["delete", &id]).success();
    cluster.assert_nothing_is_left();
}

/// Flags that give a sweep an `output` on the node.
fn with_output(cluster: &Cluster) -> [String; 2] {
    let mount = format!("--set=mounts=[{{ host_path = '/var/lib/{}', path = '/data' }}]", cluster.namespace);
    [mount, "--set=output=/data".to_owned()]
}

#[test]
#[ignore = "needs a cluster"]
fn a_rerun_whose_setup_failed_still_starts_afresh() {
    let cluster = Cluster::with("command = ['sh', '-c', 'mkdir $SWEEP_RUN_DIR/checkpoint']");
    let [mount, output] = with_output(&cluster);
    let apply = |more: &[&str]| cluster.sweep(&[&["apply", "sweep.toml", "--wait", &mount, &output], more].concat());
    apply(&[]).success();
    apply(&["--rerun=all", "--set=setup=sleep 2; false"]).exits(3);
    apply(&[]).success().says("1 succeeded");
}

#[test]
#[ignore = "needs a cluster"]
fn manifests_that_are_created_again_run_again() {
    let cluster = Cluster::with("command = ['mkdir', '/data/only-once']");
    let [mount, output] = with_output(&cluster);
    let manifests =
        cluster.sweep(&["apply", "sweep.toml", "--dry-run", "--launch-id=piped", &mount, &output]).success().stdout;
    for code in [0, 3] {
        cluster.feed(&["create", "-f", "-"], &manifests).success();
        cluster.sweep(&["wait", "piped"]).exits(code);
        cluster.sweep(&["delete", "piped"]).success();
    }
}

#[test]
#[ignore = "needs a cluster"]
fn launches_of_another_repository_do_not_count_and_those_of_a_clone_do() {
    let cluster = Cluster::with("name = 's'\ncommand = 'true'");
    let git = |sandbox: &crate::support::Sandbox, script: &str| {
        let script = format!("git() {{ command git -c user.name=a -c user.email=a@b \"$@\"; }}; {script}");
        sandbox.finish(sandbox.program("sh").args(["-ec", &script]).spawn().unwrap()).success();
    };
    git(&cluster, "git init -q; git add .; git commit -qm one");
    cluster.apply(&["--wait"]);
    let (clone, stranger) = (cluster.colleague(), cluster.colleague());
    git(&clone, &format!("git clone -q '{}' .; git commit -q --allow-empty -m two", cluster.path("").display()));
    clone.sweep(&["apply", "sweep.toml"]).success().says("nothing to launch");
    git(stranger.write("sweep.toml", cluster.read("sweep.toml")), "git init -q; git add .; git commit -qm other");
    stranger.sweep(&["apply", "sweep.toml", "--wait"]).success().says("1 succeeded");
    assert_eq!(cluster.get("jobs").len(), 2);
}
