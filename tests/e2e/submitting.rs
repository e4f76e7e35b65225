//! A launch is all or nothing, and no Job is ever made twice, whatever goes wrong on the way.

use std::collections::HashSet;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use crate::cluster::{Cluster, SUSPENDED};
use crate::relay::{Fault, Relay, Request};
use crate::support::{column, eventually, signal};

const JOBS: usize = 60;

fn many_jobs() -> Cluster {
    Cluster::with(&format!("{SUSPENDED}command = ['true']\ncode.from = 'snapshot'\ngrid.n = 'range({JOBS})'"))
}

/// Gives the nth create of a Job, counted from 0, the fault that `fault` names.
fn on_creates(
    mut fault: impl FnMut(usize) -> Fault + Send + 'static,
) -> impl FnMut(&Request) -> Fault + Send + 'static {
    let mut creates = 0..;
    move |request| if request.creates_job() { fault(creates.next().unwrap()) } else { Fault::None }
}

#[track_caller]
fn assert_each_run_has_one_job(cluster: &Cluster) {
    let jobs = cluster.get("jobs");
    let runs: HashSet<_> =
        jobs.iter().map(|job| job["metadata"]["annotations"]["sweep-planner/runs"].to_string()).collect();
    assert_eq!((jobs.len(), runs.len(), cluster.get("configmaps").len()), (JOBS, JOBS, 2));
}

fn set_quota(cluster: &Cluster, hard: &str) {
    cluster.kubectl(&["create", "quota", "limits", "--hard", hard]).success();
    eventually("the quota is counted", || {
        cluster.kubectl(&["get", "quota", "limits", "-o", "json"]).json()["status"]["used"].is_object()
    });
}

#[test]
#[ignore = "needs a cluster"]
fn what_pods_would_be_refused_for_is_found_before_anything_is_made() {
    let cluster = many_jobs();
    let relay = Relay::start(&cluster, |_| Fault::None);
    for (setting, remedy) in [("service_account", "kubernetes.service_account"), ("priority", "kubernetes.priority")] {
        let refusal = cluster
            .sweep(&["apply", "sweep.toml", &format!("--set=kubernetes.{setting}=nope")])
            .exits(1)
            .says("nope")
            .says(remedy);
        assert_eq!(refusal.stderr.matches("error:").count(), 1);
    }
    cluster
        .kubectl(&["label", "namespace", &cluster.namespace, "pod-security.kubernetes.io/enforce=restricted"])
        .success();
    cluster.sweep(&["apply", "sweep.toml"]).exits(1).says("PodSecurity");
    assert!(relay.requests().iter().all(|request| request.method == "GET" || request.path.contains("dryRun=All")));
}

#[test]
#[ignore = "needs a cluster"]
fn a_full_quota_leaves_nothing_and_is_named_once() {
    let cluster = many_jobs();
    set_quota(&cluster, "count/jobs.batch=25");
    let refusal = cluster.sweep(&["apply", "sweep.toml"]).exits(1).says("nothing of the launch is left");
    assert_eq!((refusal.stderr.matches("exceeded quota").count(), refusal.stdout.as_str()), (1, ""));
    cluster.assert_nothing_is_left();
    assert_eq!(column(&cluster.plan(&[])["runs"], "standing"), json!(vec!["new"; JOBS]));
}

#[test]
#[ignore = "needs a cluster"]
fn a_quota_that_is_just_enough_is_enough_even_if_replies_are_lost() {
    let cluster = many_jobs();
    set_quota(&cluster, &format!("count/jobs.batch={JOBS}"));
    let _relay = Relay::start(&cluster, on_creates(|n| if n == JOBS - 1 { Fault::StoreThenCut } else { Fault::None }));
    cluster.apply(&[]);
    assert_each_run_has_one_job(&cluster);
}

#[test]
#[ignore = "needs a cluster"]
fn every_passing_fault_is_survived() {
    let faults = [
        Fault::Refuse(409, "Conflict"),
        Fault::Refuse(429, "TooManyRequests"),
        Fault::Refuse(500, "InternalError"),
        Fault::Refuse(503, "ServiceUnavailable"),
        Fault::Cut,
        Fault::StoreThenRefuse(500),
        Fault::StoreThenCut,
    ];
    let cluster = many_jobs();
    let relay = Relay::start(&cluster, |_| Fault::None);
    for (number, fault) in faults.into_iter().enumerate() {
        // Every third request of any kind, the first among them, in `delete` too.
        let mut requests = 0..;
        relay.set_rule(move |_| if requests.next().unwrap() % 3 == 0 { fault } else { Fault::None });
        let id = cluster.apply(&[&format!("--set=name=fault{number}")]);
        assert_each_run_has_one_job(&cluster);
        cluster.sweep(&["delete", &id]).success();
        cluster.assert_nothing_is_left();
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_create_whose_reply_never_comes_is_made_once() {
    let cluster = many_jobs();
    let _relay = Relay::start(&cluster, on_creates(|n| if n == 5 { Fault::StoreThenHang } else { Fault::None }));
    cluster.apply(&[]);
    assert_each_run_has_one_job(&cluster);
}

#[test]
#[ignore = "needs a cluster"]
fn retry_after_is_obeyed() {
    let cluster = Cluster::with(&format!("{SUSPENDED}command = ['true']"));
    let (sender, times) = std::sync::mpsc::channel();
    let fault = move |n| {
        sender.send(std::time::Instant::now()).unwrap();
        if n == 0 { Fault::Refuse(429, "TooManyRequests") } else { Fault::None }
    };
    let _relay = Relay::start(&cluster, on_creates(fault));
    cluster.apply(&[]);
    let (first, second) = (times.recv().unwrap(), times.recv().unwrap());
    assert!(second - first >= Duration::from_secs(1));
}

#[test]
#[ignore = "needs a cluster"]
fn a_job_of_the_same_name_that_is_not_ours_is_an_error_and_stays() {
    let cluster = many_jobs();
    cluster
        .kubectl(&["create", "job", "sweep-taken-7", "--image", &crate::cluster::busybox_image(), "--", "true"])
        .success();
    cluster.sweep(&["apply", "sweep.toml", "--launch-id=taken"]).exits(1).says("`sweep-taken-7` already exists");
    cluster.assert_nothing_is_left();
    cluster.kubectl(&["get", "job", "sweep-taken-7"]).success();
}

#[test]
#[ignore = "needs a cluster"]
fn ctrl_c_takes_back_even_the_creates_that_are_in_flight() {
    let cluster = many_jobs();
    let relay =
        Relay::start(&cluster, on_creates(|n| if n < 5 { Fault::None } else { Fault::Delay(Duration::from_secs(3)) }));
    let apply = cluster.spawn(&["apply", "sweep.toml"]);
    eventually("creates are in flight", || {
        relay.requests().iter().filter(|request| request.creates_job()).count() > 10
    });
    signal(&apply, Signal::INT);
    assert_eq!(cluster.finish(apply).exits(130).says("taking back").says("nothing of the launch is left").stdout, "");
    std::thread::sleep(Duration::from_secs(3));
    cluster.assert_nothing_is_left();
}

#[test]
#[ignore = "needs a cluster"]
fn a_rollback_that_fails_says_how_to_finish_it() {
    let cluster = many_jobs();
    let mut creates = on_creates(|n| if n < 10 { Fault::None } else { Fault::Refuse(422, "Invalid") });
    let relay = Relay::start(&cluster, move |request| {
        if request.method == "DELETE" { Fault::Refuse(403, "Forbidden") } else { creates(request) }
    });
    let failure = cluster.sweep(&["apply", "sweep.toml"]).exits(1).says("injected Invalid").says("may be left");
    assert_eq!(cluster.get("jobs").len(), 10);
    relay.set_rule(|_| Fault::None);
    let remedy: Vec<&str> =
        failure.stderr.split("remove them with: sweep ").nth(1).unwrap().split_whitespace().collect();
    cluster.sweep(&remedy).success();
    cluster.assert_nothing_is_left();
}

/// Kills `apply` when ten of its Jobs exist.
fn cut_short(cluster: &Cluster) -> Relay {
    let relay =
        Relay::start(cluster, on_creates(|n| if n < 10 { Fault::None } else { Fault::Refuse(429, "TooManyRequests") }));
    let apply = cluster.spawn(&["apply", "sweep.toml", "--launch-id=cut"]);
    eventually("some Jobs exist", || cluster.get("jobs").len() == 10);
    signal(&apply, Signal::KILL);
    cluster.finish(apply);
    relay.set_rule(|_| Fault::None);
    relay
}

#[test]
#[ignore = "needs a cluster"]
fn after_kill_9_the_launch_shows_as_partial_and_can_be_completed() {
    let cluster = many_jobs();
    let _relay = cut_short(&cluster);
    cluster.sweep(&["status", "cut"]).success().says("partial").says("--launch-id cut");
    cluster.sweep(&["apply", "sweep.toml"]).exits(1).says("add `--launch-id cut`");
    cluster.apply(&["--launch-id=cut"]);
    assert_each_run_has_one_job(&cluster);
    assert_eq!(column(&cluster.status("cut")["runs"], "state"), json!(vec!["queued"; JOBS]));
}

#[test]
#[ignore = "needs a cluster"]
fn after_kill_9_delete_clears_it_and_apply_starts_over() {
    let cluster = many_jobs();
    let _relay = cut_short(&cluster);
    cluster.sweep(&["delete", "cut"]).success();
    cluster.assert_nothing_is_left();
    cluster.apply(&[]);
    assert_each_run_has_one_job(&cluster);
}

#[test]
#[ignore = "needs a cluster"]
fn two_applies_at_once_never_start_a_run_twice() {
    let cluster = many_jobs();
    // Both have looked before either has made anything.
    let _relay =
        Relay::start(&cluster, on_creates(|n| if n < 2 { Fault::Delay(Duration::from_secs(3)) } else { Fault::None }));
    let colleague = cluster.colleague();
    colleague.write("sweep.toml", cluster.read("sweep.toml"));
    let (ours, theirs) = (cluster.spawn(&["apply", "sweep.toml"]), colleague.spawn(&["apply", "sweep.toml"]));
    let launched =
        [cluster.finish(ours), colleague.finish(theirs)].iter().filter(|output| !output.stdout.is_empty()).count();
    assert!(launched <= 1);
    assert_eq!(cluster.get("jobs").len(), launched * JOBS);
}

#[test]
#[ignore = "needs a cluster"]
fn the_documented_rights_are_enough() {
    let cluster = Cluster::with("command = ['echo']\ngrid.n = [0, 1]");
    cluster.use_member(&["sweep"]);
    cluster.sweep(&["apply", "sweep.toml", "--set=code.from=snapshot"]).exits(1).says("configmaps");
    let applied = cluster.sweep(&["apply", "sweep.toml", "--wait"]).success();
    assert!(!applied.stderr.contains("note:") && !applied.stderr.contains("warning:"), "{}", applied.stderr);
    cluster.sweep(&["delete", applied.stdout.trim_end()]).success();
    cluster.assert_nothing_is_left();

    let cluster = Cluster::with("command = ['echo']\ngrid.n = [0, 1]\ncode.from = 'snapshot'\nmax_parallel = 1");
    cluster.use_member(&["sweep", "sweep-extras"]);
    cluster.sweep(&["delete", &cluster.apply(&["--wait"])]).success();
    cluster.assert_nothing_is_left();
}

#[test]
#[ignore = "needs a cluster"]
fn a_launch_that_lacks_only_its_code_is_completed_too() {
    let cluster = Cluster::with(&format!("{SUSPENDED}command = ['true']\ncode.from = 'snapshot'"));
    let creates_code = |request: &Request| {
        request.method == "POST" && request.path.contains("/configmaps") && !request.path.contains("dryRun")
    };
    let relay =
        Relay::start(
            &cluster,
            move |request| if creates_code(request) { Fault::Refuse(429, "TooManyRequests") } else { Fault::None },
        );
    let apply = cluster.spawn(&["apply", "sweep.toml", "--launch-id=cut"]);
    eventually("the Job exists", || relay.requests().iter().any(creates_code));
    signal(&apply, Signal::KILL);
    cluster.finish(apply);
    relay.set_rule(|_| Fault::None);
    cluster.apply(&["--launch-id=cut"]);
    assert_eq!(cluster.get("jobs,configmaps").len(), 3);
}

#[test]
#[ignore = "needs a cluster"]
fn an_outage_of_twenty_seconds_is_sat_out() {
    let cluster = many_jobs();
    let mut began = None;
    let mut is_down = move || began.get_or_insert_with(std::time::Instant::now).elapsed() < Duration::from_secs(20);
    let _relay = Relay::start(
        &cluster,
        on_creates(move |_| if is_down() { Fault::Refuse(503, "ServiceUnavailable") } else { Fault::None }),
    );
    cluster.apply(&[]);
    assert_each_run_has_one_job(&cluster);
}
