//! Hand-overs by the dozen, and one whose command is killed.

use std::io::Write;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::cluster::{Cluster, SUSPENDED};
use crate::gates::{poll, sweep_of};
use crate::relay::{Fault, Relay};
use crate::support::eventually;

fn pipe(cluster: &Cluster, id: &str) -> Child {
    cluster.program(env!("CARGO_BIN_EXE_sweep")).args(["pipe", id]).stdin(Stdio::piped()).spawn().unwrap()
}

fn order(pipe: &mut Child, order: &Value) {
    writeln!(pipe.stdin.as_mut().unwrap(), "{order}").unwrap();
}

#[test]
#[ignore = "needs a cluster"]
fn a_watch_finishes_a_hand_over_whose_command_was_killed() {
    let cluster = sweep_of("jobs", 1, "echo start; [ $i = 1 ] || gate", "node_fraction = 0.5\nmax_parallel = 1");
    let is_offer = |request: &crate::relay::Request| request.method == "PATCH" && request.path.contains("-cancel");
    let relay = Relay::start(&cluster, move |request| if is_offer(request) { Fault::Cut } else { Fault::None });
    let id = cluster.apply(&["--for-pipe"]);
    let mut killed = pipe(&cluster, &id);
    order(&mut killed, &json!({ "add": [{ "n": 1 }] }));
    eventually("it is about to make its offer", || relay.requests().iter().any(is_offer));
    killed.kill().unwrap();
    killed.wait().unwrap();

    relay.set_rule(|_| Fault::None);
    let wait = cluster.spawn(&["wait", &id, "--timeout", "3m"]);
    cluster.await_states(&id, &["running", "succeeded"]);
    cluster.sweep(&["cancel", &id]).success();
    cluster.finish(wait).exits(3);
    assert_eq!((cluster.get("pods").len(), cluster.pod_logs().matches("[s-001] start").count()), (1, 1));
}

#[test]
#[ignore = "needs a cluster"]
fn jobs_that_no_longer_change_are_left_out_of_lists_and_a_full_inbox_takes_no_more() {
    // Each run's command line takes 13 kB, so that 38 of them fill the inbox.
    let more = format!("max_parallel = 9\nenv.LONG = '{{{{ n }}}}{}'\n{SUSPENDED}", "x".repeat(12_950));
    let cluster = sweep_of("jobs", 9, "echo start", &more);
    let relay = Relay::start(&cluster, |_| Fault::None);
    let id = cluster.apply(&["--for-pipe"]);
    let (mut pipe, jobs) =
        (pipe(&cluster, &id), || relay.requests().iter().filter(|request| request.creates_job()).count());
    // Each run gets a Job. The first three batches fill a shelf, once they are ten batches old.
    let mut runs = 9;
    for size in [9, 9, 9].into_iter().chain([1; 12]) {
        order(&mut pipe, &json!({ "add": (runs..runs + size).map(|n| json!({ "n": n })).collect::<Value>() }));
        runs += size;
        eventually("their Jobs are made", || jobs() == runs);
    }
    eventually("a list leaves out the shelf", || relay.requests().iter().any(|request| request.path.contains("notin")));
    order(&mut pipe, &json!({ "cancel": [12] }));
    poll("a shelved run is cancelled", || cluster.field(&id, "state")[12] == "cancelled");
    pipe.kill().unwrap();
    pipe.wait().unwrap();

    let with_pods = cluster.get("jobs").into_iter().filter(|job| job["spec"]["parallelism"] == 1);
    assert_eq!((with_pods.count(), cluster.field(&id, "state").as_array().unwrap().len()), (10, 48));
    let inboxes = cluster.get("configmaps");
    assert!(inboxes.iter().all(|inbox| inbox.to_string().len() < 600_000));
}
