//! `logs` and `wait`, also through a connection that keeps breaking.

use rustix::process::Signal;
use serde_json::json;

use crate::cluster::SUSPENDED;
use crate::gates::{begin_wait, on_both_layouts, poll, read_until, sweep_of};
use crate::relay::{Fault, Relay, Request};
use crate::support::signal;

on_both_layouts!(logs_are_told_apart_by_run);

fn logs_are_told_apart_by_run(layout: &str) {
    let cluster = sweep_of(layout, 3, "echo one $i; echo two $i >&2; [ $i != 1 ]", "node_fraction = 0.5");
    cluster.sweep(&["apply", "sweep.toml", "--wait"]).exits(3);
    assert_eq!(cluster.logs(&["last", "s-002"]), "one 2\ntwo 2\n");
    assert_eq!(cluster.logs(&["last", "0", "--tail", "1"]), "two 0\n");
    assert_eq!(cluster.logs(&["last", "--failed"]), "[s-001] one 1\n[s-001] two 1\n");
    let all = cluster.logs(&["last", "--tail", "1", "--follow"]);
    let mut all: Vec<&str> = all.lines().collect();
    all.sort();
    assert_eq!(all, ["[s-000] two 0", "[s-001] two 1", "[s-002] two 2"]);
}

#[test]
#[ignore = "needs a cluster"]
fn following_loses_and_repeats_no_line_when_streams_break() {
    let script = "[ $i = 0 ] || gate; n=0
        until [ -s /tmp/go-0 ]; do seq $((n + 1)) $((n + 20)); n=$((n + 20)); sleep 0.1; done; echo end $n";
    let cluster = sweep_of("jobs", 2, script, "node_fraction = 0.5");
    let relay = Relay::start(&cluster, |_| Fault::None);
    let id = cluster.apply(&[]);
    let mut logs = cluster.spawn(&["logs", &id, "0", "--follow"]);
    let first = read_until(&mut logs.stdout, "20");
    let stdout = logs.stdout.take().unwrap();
    let rest = std::thread::spawn(|| std::io::read_to_string(stdout).unwrap());
    let mut faults = [Fault::Refuse(503, "ServiceUnavailable"), Fault::Cut, Fault::None].into_iter().cycle();
    relay.set_rule(move |request| if request.path.contains("/log") { faults.next().unwrap() } else { Fault::None });
    let opened = || relay.requests().iter().filter(|request| request.path.contains("follow=true")).count();
    for _ in 0..5 {
        let before = opened();
        relay.cut_streams();
        poll("the log is open again", || opened() >= before + 3);
    }
    cluster.open(0, 0);
    // It ends with its run, while the other one goes on.
    cluster.finish(logs).success();
    let printed = first + &rest.join().unwrap();
    let last: usize = printed.trim_end().rsplit_once("end ").expect("the last line is lost").1.parse().unwrap();
    assert_eq!(printed, (1..=last).map(|n| format!("{n}\n")).collect::<String>() + &format!("end {last}\n"));
}

#[test]
#[ignore = "needs a cluster"]
fn each_failure_is_shown_when_it_happens() {
    let cluster = sweep_of("jobs", 4, "echo hello; gate", "node_fraction = 0.25");
    let mut apply = cluster.spawn(&["apply", "sweep.toml", "--follow", "--timeout", "3m"]);
    read_until(&mut apply.stderr, "] hello");
    for run in 0..3 {
        cluster.open(run, 4);
        read_until(&mut apply.stderr, &format!("s-00{run} failed (exit code 4)"));
    }
    cluster.open(3, 0);
    let rest = cluster.finish(apply).exits(3).says("1 succeeded, 3 failed").stderr;
    assert!(!rest.contains("exit code 4"), "{rest}");
}

fn is_watch(request: &Request) -> bool {
    request.path.contains("watch=true")
}

#[test]
#[ignore = "needs a cluster"]
fn wait_resumes_its_watches_and_asks_for_nothing_else() {
    let cluster = sweep_of("jobs", 3, "gate", "");
    let relay = Relay::start(&cluster, |_| Fault::None);
    let id = cluster.apply(&[]);
    cluster.sweep(&["wait", &id, "--for", "started"]).success().says("3 running");
    cluster.sweep(&["wait", &id, "--timeout", "1s"]).exits(124).says("goes on: 3 running");
    let interrupted = begin_wait(&cluster, &id);
    signal(&interrupted, Signal::INT);
    cluster.finish(interrupted).exits(130).says("stopped watching");

    let start = relay.requests().len();
    let wait = begin_wait(&cluster, &id);
    let watches = || relay.requests()[start..].iter().filter(|request| is_watch(request)).count();
    for round in 1..=3 {
        poll("both watches are open", || watches() >= 2 * round);
        relay.cut_streams();
    }
    for pod in cluster.running_pods() {
        cluster.exec(&pod, "for i in 0 1 2; do echo 0 >/tmp/go-$i; done");
    }
    cluster.finish(wait).success().says("3 succeeded");
    // One list of Jobs and one of pods, and one more of pods if the Jobs' news came first.
    let others: Vec<Request> = relay.requests().drain(start..).filter(|request| !is_watch(request)).collect();
    assert_eq!(others.iter().filter(|request| request.path.contains("/jobs?")).count(), 1, "{others:?}");
    assert!(others.iter().all(|request| !request.path.contains("/pods/")), "{others:?}");
}

#[test]
#[ignore = "needs a cluster"]
fn wait_asks_the_pods_when_their_watch_is_behind() {
    let cluster = sweep_of("indexed", 2, "[ $i = 0 ]", &format!("node_fraction = 0.5\n{SUSPENDED}"));
    let hold_pods = |request: &Request| match is_watch(request) && request.path.contains("/pods") {
        true => Fault::Refuse(503, "ServiceUnavailable"),
        false => Fault::None,
    };
    let _relay = Relay::start(&cluster, hold_pods);
    let wait = begin_wait(&cluster, &cluster.apply(&[]));
    cluster.patch_jobs(&json!({ "spec": { "suspend": false } }));
    let said = cluster.finish(wait).exits(3).says("1 succeeded, 1 failed").stderr;
    assert!(!said.contains("unknown"), "{said}");
}

#[test]
#[ignore = "needs a cluster"]
fn wait_lists_again_when_its_place_has_expired_and_gives_up_on_a_server_that_never_answers() {
    let cluster = sweep_of("jobs", 1, "true", SUSPENDED);
    let relay = Relay::start(&cluster, |_| Fault::None);
    let id = cluster.apply(&[]);
    relay.set_rule(|_| Fault::Cut);
    cluster.sweep(&["wait", &id, "--timeout", "3m"]).exits(1).says("cannot reach the cluster");

    relay.set_rule(|request| if is_watch(request) { Fault::Refuse(410, "Expired") } else { Fault::None });
    let wait = begin_wait(&cluster, &id);
    cluster.patch_jobs(&json!({ "spec": { "suspend": false } }));
    cluster.finish(wait).success().says("1 succeeded");
}

#[test]
#[ignore = "needs a cluster"]
fn a_run_has_not_started_while_setup_runs() {
    let cluster = crate::cluster::Cluster::with("command = ['true']\nsetup = 'sleep 8; false'");
    let id = cluster.apply(&[]);
    cluster.sweep(&["wait", &id, "--for=started"]).exits(3).says("it never started");
}
