//! Queues under evictions, kills and full disks, held against what their runs really did and printed.
//! docs/reliability.md has the figures.

use std::fs;
use std::path::Path;
use std::sync::Mutex;

use fastrand::Rng;
use rustix::process::Signal;
use serde_json::Value;

use crate::abuse::{launches_or, tally_trials};
use crate::cluster::Cluster;
use crate::disks::Disk;
use crate::gates::poll;
use crate::lost::evict;
use crate::support::eventually;

const RUNS: usize = 12;

/// A run's last value tells which of its starts it comes from. Runs from the sixth on wait for the fault.
const SCRIPT: &str = r#"i=$SWEEP_RUN_INDEX; echo >>"$MARKS/start$i"; start=$(($(wc -l <"$MARKS/start$i")))
    trap 'exit 0' TERM; seq 200 | sed 's/.*/step=& loss=99/'
    [ $i -lt 5 ] || until [ -e "$MARKS/go" ] || [ ! -d "$MARKS" ]; do sleep 0.2; done
    echo loss=$i.$start; echo $start >"$MARKS/end$i"; exit $CODE"#;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Eviction,
    EvictionWithOutput,
    FullPodDisk,
    DeletedPod,
    FullLocalDisk,
    KilledSupervisor,
    KilledRunner,
}
use Fault::*;

const FAULTS: [Fault; 7] =
    [Eviction, EvictionWithOutput, FullPodDisk, DeletedPod, FullLocalDisk, KilledSupervisor, KilledRunner];

#[derive(Debug, Default)]
struct Tally {
    runs: usize,
    /// Runs that did their work, and are not reported with its outcome and value. None of these is reported wrongly.
    given_up: usize,
    repeated: usize,
    misreported: usize,
    wrong_values: usize,
}

fn define(cluster: &Cluster, id: &str, fault: Fault, codes: &[u8], marks: &Path) {
    let marks = marks.display();
    let place = match fault {
        FullLocalDisk | KilledSupervisor | KilledRunner => {
            format!("target = 'local'\nenv.MARKS = '{marks}'\nsetup = ['echo $$ >runner', 'echo $PPID >supervisor']")
        }
        _ => format!("env.MARKS = '/marks'\nmounts = [{{ host_path = '{marks}', path = '/marks' }}]"),
    };
    let more = match fault {
        EvictionWithOutput => "output = '/marks/output'",
        DeletedPod => "kubernetes.max_restarts = 0",
        FullPodDisk => {
            "kubernetes.patch.spec.template.spec.volumes = [{ name = 'sweep', emptyDir = { medium = 'Memory', sizeLimit = '1Mi' } }]"
        }
        _ => "",
    };
    let runs = format!("zip = {{ i = 'range({RUNS})', code = {codes:?} }}\nenv.CODE = '{{{{ config.code }}}}'");
    cluster.write("trial.toml", format!("extends = 'sweep.toml'\nname = '{id}'\n{runs}\n{place}\n{more}"));
}

fn trial(number: usize, tally: &Mutex<Tally>) {
    let (fault, id, mut random) =
        (FAULTS[number % FAULTS.len()], &format!("trial-{number}"), Rng::with_seed(number as u64));
    let settings = "args = 'none'\nnode_fraction = '1/3'\nmax_parallel = 1\ngrace = '2s'\nmetrics.loss = 'min'";
    let cluster = Cluster::with(&format!("command = ['sh', '-c', '''{SCRIPT}\n''']\n{settings}"));
    let codes: Vec<u8> = (0..RUNS).map(|_| if random.u8(..4) == 0 { 7 } else { 0 }).collect();
    let marks = cluster.path("../marks");
    fs::create_dir(&marks).unwrap();
    define(&cluster, id, fault, &codes, &marks.canonicalize().unwrap());
    let mark = |name: &str, run: usize| fs::read_to_string(marks.join(format!("{name}{run}"))).unwrap_or_default();
    let disk = (fault == FullLocalDisk).then(|| Disk::at(&cluster, "../state/local"));

    cluster.sweep(&["apply", "trial.toml", "--launch-id", id]).success();
    let moment = random.usize(2..8);
    eventually("the queue is under way", || !mark("start", moment).is_empty());
    let seen = if random.bool() { cluster.field(id, "state") } else { Value::Null };
    match fault {
        Eviction | EvictionWithOutput => {
            let pod = cluster.running_pods().remove(0);
            evict(&cluster, &pod);
            poll("another pod runs", || cluster.running_pods() != [pod.as_str()]);
        }
        FullPodDisk => cluster.exec(&cluster.running_pods()[0], "cat /dev/zero >/sweep/filler"),
        DeletedPod => _ = cluster.kubectl(&["delete", "pods", "--all"]).success(),
        FullLocalDisk => disk.iter().for_each(Disk::fill),
        KilledSupervisor => cluster.signal_noted("supervisor", Signal::KILL),
        KilledRunner => cluster.signal_noted("runner", Signal::KILL),
    }
    fs::write(marks.join("go"), "").unwrap();
    let waited = cluster.sweep(&["wait", id]).code;
    let rows = cluster.sweep(&["results", id, "-o", "json", "--sort", "i"]).success().json();

    let mut tally = tally.lock().unwrap();
    let mut all_succeeded = true;
    for (run, row) in rows.as_array().unwrap().iter().enumerate() {
        let (starts, end) = (mark("start", run).len(), mark("end", run));
        let truth = if codes[run] == 0 { "succeeded" } else { "failed" };
        let value: Option<f64> = format!("{run}.{}", end.trim()).parse().ok().filter(|_| !end.is_empty());
        let (has_succeeded, loss) = (row["state"] == "succeeded", row["metrics"]["loss"].as_f64());
        let is_exact = row["state"] == truth && loss == value;
        let may_lose = matches!(fault, DeletedPod | FullLocalDisk | KilledRunner | FullPodDisk);
        let may_repeat = seen[run] != "succeeded" && matches!(fault, Eviction | EvictionWithOutput);
        let faults = [
            starts > 1 + usize::from(may_repeat),
            (has_succeeded && (truth != "succeeded" || value.is_none())) || (!is_exact && !may_lose),
            has_succeeded && loss != value && row["reason"].is_null(),
        ];
        if faults.contains(&true) {
            eprintln!("{id} ({fault:?}): {faults:?} with {starts} starts and {value:?}: {row}");
        }
        tally.runs += 1;
        tally.given_up += usize::from(value.is_some() && !is_exact);
        tally.repeated += usize::from(faults[0]);
        tally.misreported += usize::from(faults[1]);
        tally.wrong_values += usize::from(faults[2]);
        all_succeeded &= has_succeeded;
    }
    tally.misreported += usize::from((waited == 0) != all_succeeded);
    drop(tally);
    cluster.sweep(&["delete", id]).success();
    cluster.assert_nothing_is_left();
}

#[test]
#[ignore = "needs a cluster, and root"]
fn no_run_of_a_queue_is_repeated_or_misreported() {
    let launches = launches_or(FAULTS.len());
    let tally: Tally = tally_trials(launches, trial);
    assert_eq!([tally.runs, tally.repeated, tally.misreported, tally.wrong_values], [launches * RUNS, 0, 0, 0]);
}
