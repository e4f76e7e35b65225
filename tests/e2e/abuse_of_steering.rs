//! Searches under random faults, evictions and `kill -9`, held against what their runs really did. docs/reliability.md has
//! the figures.

use std::fs;
use std::path::Path;
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use fastrand::Rng;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::abuse::{FAULTS, launches_or, tally_trials};
use crate::api::PODS;
use crate::cluster::Cluster;
use crate::gates::{name_of, poll};
use crate::relay::{Fault, Relay};
use crate::scripted::ID;
use crate::steered::search;
use crate::steerers::{DeleteOnDrop, Steerer};

const BUDGET: f64 = 6.0;
const SLOTS: usize = 4;

/// Each start leaves its config as a mark. Every other run is slow and poor, one in five fails, and each answers TERM
/// with exit code 0.
const SCRIPT: &str = r#"echo "$1" >>/marks/start$i; trap 'exit 0' TERM; await go
    for step in $(seq 9); do
        echo step=$step loss=$((i % 2 * (i + 1)))${1#--x=0}; echo $step >/marks/step$i; sleep $((i % 2 * 2)).2 & wait
    done
    [ $((i % 5)) != 4 ] || { echo failed >/marks/end$i; exit 7; }; echo succeeded >/marks/end$i"#;

#[derive(Debug, Default)]
struct Tally {
    kills: usize,
    evictions: usize,
    runs: usize,
    pruned: usize,
    repeated: usize,
    lost: usize,
    misreported: usize,
    overspent: usize,
    orphaned: usize,
}

/// One request in six meets a fault. Returns what tells that the request with the number `fatal` has come.
fn spoil(relay: &Relay, mut random: Rng, fatal: Option<usize>) -> mpsc::Receiver<()> {
    let (mut requests, (reached, death)) = (0.., mpsc::channel());
    relay.set_rule(move |_| match requests.next() == fatal {
        true => {
            _ = reached.send(());
            if random.bool() { Fault::StoreThenHang } else { Fault::Cut }
        }
        false => random.choice(FAULTS).filter(|_| random.u8(..6) == 0).unwrap_or(Fault::None),
    });
    death
}

/// Returns whether there was a running pod to evict.
fn evict_any(cluster: &Cluster, random: &mut Rng) -> bool {
    let running = cluster.get("pods").into_iter().filter(|pod| pod["status"]["phase"] == "Running").collect_vec();
    let Some(pod) = random.choice(&running).map(name_of) else { return false };
    let eviction = json!({ "apiVersion": "policy/v1", "kind": "Eviction", "metadata": { "name": pod } });
    cluster.api.request("POST", &cluster.api.path(PODS, &format!("/{pod}/eviction")), &eviction).0 < 300
}

fn trial(number: usize, tally: &Mutex<Tally>) {
    let mut random = Rng::with_seed(number as u64);
    let extra = ["", "secrets.KEY.env = 'USER'", "output = '/marks/output'", "refill = false"][number % 4];
    let settings = format!("sampler = 'bayes'\nsample_seed = {number}\nbudget = {BUDGET}\nearly_stop.steps = 9");
    let cluster = search(SCRIPT, &format!("{settings}\nmax_parallel = 2\nnode_fraction = 0.5\n{extra}"));
    let (marks, _launch) = (cluster.mount_marks(), DeleteOnDrop(&cluster, ID));
    let relay = Relay::start(&cluster, |_| Fault::None);
    cluster.start().kill_steerer(ID);
    cluster.running_pods();
    fs::write(marks.join("go"), "").unwrap();

    let (mut kills, mut evictions, evicts_after) = (0, 0, (number % 3 == 1).then(|| random.usize(..4)));
    for life in 0..8 {
        let death = spoil(&relay, random.fork(), Some(random.usize(10..120)));
        let mut steerers = (0..random.usize(1..=2)).map(|_| Steerer::start(&cluster, ID)).collect_vec();
        while steerers.iter_mut().any(|steerer| steerer.0.try_wait().unwrap().is_none()) {
            if death.recv_timeout(Duration::from_millis(20)).is_ok() {
                kills += steerers.drain(..).count();
                relay.await_quiet();
            }
        }
        evictions += usize::from(evicts_after == Some(life) && evict_any(&cluster, &mut random));
    }
    spoil(&relay, random.fork(), None);
    Steerer::start(&cluster, ID).exits(&cluster, 0);
    relay.set_rule(|_| Fault::None);
    poll("no pod is left at work", || !cluster.has_live_pods());

    let status = cluster.status(ID);
    cluster.sweep(&["delete", ID]).success();
    let mut tally = tally.lock().unwrap();
    (tally.kills, tally.evictions) = (tally.kills + kills, tally.evictions + evictions);
    tally.orphaned += cluster.get("jobs,pods,configmaps,secrets").len();
    judge(number, &status, &marks, evictions, &mut tally);
}

fn judge(number: usize, status: &Value, marks: &Path, evictions: usize, tally: &mut Tally) {
    let mark = |name: &str, run: usize| fs::read_to_string(marks.join(format!("{name}{run}"))).unwrap_or_default();
    let (runs, mut spent) = (status["runs"].as_array().unwrap(), 0.0);
    // A batch that was cut short leaves a gap among the indices.
    let indices = runs.iter().map(|run| run["index"].as_u64().unwrap() as usize).collect_vec();
    let started = (0..100).filter(|index| !mark("start", *index).is_empty()).collect_vec();
    let configs = started.iter().flat_map(|index| mark("start", *index).lines().next().map(str::to_owned));
    tally.repeated += configs.duplicates().count();
    tally.lost += started.iter().filter(|index| !indices.contains(index)).count();
    for (index, run) in indices.into_iter().zip(runs) {
        let (starts, end, is_pruned) = (mark("start", index), mark("end", index), run["state"] == "pruned");
        let reached: f64 = mark("step", index).trim().parse().unwrap_or(0.0);
        let faults = [
            starts.lines().count() > 1 + evictions || !starts.lines().all_equal(),
            starts.is_empty(),
            // A run may finish in the moment in which it is told to stop.
            if is_pruned { run["pruned"]["step"].is_null() } else { run["state"] != end.trim() },
        ];
        if faults.contains(&true) {
            eprintln!("trial {number}: {faults:?} with the starts {starts:?} and the end {end:?}: {run}");
        }
        spent += reached / 9.0;
        (tally.runs, tally.pruned) = (tally.runs + 1, tally.pruned + usize::from(is_pruned));
        tally.repeated += usize::from(faults[0]);
        tally.lost += usize::from(faults[1]);
        tally.misreported += usize::from(faults[2]);
    }
    eprintln!("trial {number}: {} runs have spent {spent:.1} of {BUDGET}", runs.len());
    tally.overspent += usize::from(spent > BUDGET + SLOTS as f64);
    tally.misreported += usize::from(status["steering"]["reason"] != "the budget is spent");
}

#[test]
#[ignore = "needs a cluster"]
fn no_run_of_a_search_is_lost_repeated_or_misreported() {
    let launches = launches_or(2);
    let tally: Tally = tally_trials(launches, trial);
    assert!(tally.kills > 0 && tally.runs > 0);
    assert_eq!([tally.repeated, tally.lost, tally.misreported, tally.overspent, tally.orphaned], [0; 5]);
}
