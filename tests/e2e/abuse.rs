//! Launches under random faults and `kill -9`, held against what their runs really did. docs/reliability.md has the figures.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use fastrand::Rng;
use serde_json::json;

use crate::cluster::Cluster;
use crate::relay::{Fault, Relay};
use crate::support::Output;

const RUNS: usize = 4;
pub const FAULTS: [Fault; 6] = [
    Fault::Refuse(409, "Conflict"),
    Fault::Refuse(500, "InternalError"),
    Fault::Refuse(503, "ServiceUnavailable"),
    Fault::Cut,
    Fault::StoreThenRefuse(500),
    Fault::StoreThenCut,
];

#[derive(Debug, Default)]
struct Tally {
    kills: AtomicUsize,
    abandoned: AtomicUsize,
    runs_checked: AtomicUsize,
    duplicated: AtomicUsize,
    orphaned: AtomicUsize,
    misreported: AtomicUsize,
}

struct Trial<'a> {
    cluster: &'a Cluster,
    relay: &'a Relay,
    tally: &'a Tally,
    random: Rng,
    id: String,
}

impl Trial<'_> {
    /// One request in six meets a fault. With `may_kill`, the command dies at one of its first requests, just
    /// before or after the server acts on it, and then there is no output.
    fn sweep(&mut self, args: &[&str], may_kill: bool) -> Option<Output> {
        let fatal = may_kill.then(|| self.random.usize(..24));
        let (mut random, mut requests, (reached, death)) = (self.random.fork(), 0.., mpsc::channel());
        self.relay.set_rule(move |_| match requests.next() == fatal {
            true => {
                _ = reached.send(());
                if random.bool() { Fault::StoreThenHang } else { Fault::Cut }
            }
            false => random.choice(FAULTS).filter(|_| random.u8(..6) == 0).unwrap_or(Fault::None),
        });
        let mut child = self.cluster.spawn(args);
        while child.try_wait().unwrap().is_none() {
            if death.recv_timeout(Duration::from_millis(20)).is_ok() {
                child.kill().unwrap();
                child.wait().unwrap();
                self.tally.kills.fetch_add(1, Relaxed);
                self.relay.await_quiet();
                return None;
            }
        }
        Some(self.cluster.finish(child))
    }

    /// As a user would: again, until it gets through.
    fn persist(&mut self, args: &[&str], codes: &[i32]) -> Output {
        let mut last = None;
        for attempt in 0..12 {
            last = self.sweep(args, attempt < 2);
            if let Some(output) = last.take_if(|output| codes.contains(&output.code)) {
                return output;
            }
        }
        panic!("{args:?} never got through: {last:?}");
    }

    fn count(&self, counter: &AtomicUsize, what: &str, number: usize) {
        counter.fetch_add(number, Relaxed);
        if number > 0 {
            eprintln!("{}: {number} {what}", self.id);
        }
    }

    fn run(&mut self) {
        let (id, tally) = (self.id.clone(), self.tally);
        let codes: Vec<u8> = (0..RUNS).map(|_| if self.random.u8(..4) == 0 { 7 } else { 0 }).collect();
        let extras = ["", "code.from = 'snapshot'", "secrets.KEY.env = 'USER'", "kubernetes.layout = 'indexed'"];
        let marks = self.cluster.path("").with_file_name(&id);
        fs::create_dir(&marks).unwrap();
        let sweep = format!(
            "extends = 'sweep.toml'\nname = '{id}'\nzip = {{ i = 'range({RUNS})', code = {codes:?} }}\n\
            mounts = [{{ host_path = '{}', path = '/marks' }}]\n{}",
            marks.display(),
            self.random.choice(extras).unwrap()
        );
        self.cluster.write("trial.toml", sweep);
        let starts = |run: usize| fs::read(marks.join(run.to_string())).map_or(0, |marks| marks.len());

        let apply = ["apply", "trial.toml", "--launch-id", &id];
        let is_launched = self.sweep(&apply, true).is_some_and(|output| output.code == 0);
        if is_launched || self.random.u8(..4) > 0 {
            self.persist(&apply, &[0]);
            let waited = self.persist(&["wait", &id], &[0, 3]).code;
            let status = self.persist(&["status", &id, "-o", "json"], &[0]).json();
            let is_wrong = |run: &usize| {
                let (seen, code) = (&status["runs"][run], codes[*run]);
                let truth = json!([if code == 0 { "succeeded" } else { "failed" }, code]);
                starts(*run) == 0 || json!([seen["state"], seen["exit_code"]]) != truth
            };
            let wrong_exit = (waited == 0) != codes.iter().all(|code| *code == 0);
            self.count(&tally.misreported, "misreported", (0..RUNS).filter(is_wrong).count() + usize::from(wrong_exit));
            tally.runs_checked.fetch_add(RUNS, Relaxed);
        } else {
            tally.abandoned.fetch_add(1, Relaxed);
        }

        // A launch that was killed before it began, or whose `delete` got through unseen, is not found.
        while self.persist(&["delete", &id], &[0, 1]).stderr.contains("injected") {}
        self.count(&tally.duplicated, "duplicated", (0..RUNS).filter(|run| starts(*run) > 1).count());
        let objects = self.cluster.get("jobs,pods,configmaps,secrets");
        let left = objects.iter().filter(|object| object["metadata"]["labels"]["launch-id"] == *id);
        self.count(&tally.orphaned, "orphaned", left.count());
    }
}

pub fn launches_or(default: usize) -> usize {
    std::env::var("SWEEP_TEST_LAUNCHES").map_or(default, |number| number.parse().unwrap())
}

/// Runs one trial for each launch, four at a time. Prints and returns what they have counted.
pub fn tally_trials<T: Default + Send + std::fmt::Debug>(launches: usize, trial: fn(usize, &Mutex<T>)) -> T {
    let (next, tally) = (AtomicUsize::new(0), Mutex::default());
    let work = || {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|number| *number < launches);
        numbers.for_each(|number| trial(number, &tally));
    };
    std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(work)));
    let tally = tally.into_inner().unwrap();
    eprintln!("{launches} launches: {tally:?}");
    tally
}

#[test]
#[ignore = "needs a cluster"]
fn no_run_is_duplicated_orphaned_or_misreported() {
    let launches = launches_or(6);
    let (next, tally) = (AtomicUsize::new(0), Tally::default());
    let work = || {
        let cluster = Cluster::with(
            "command = ['sh', '-c', 'echo >>/marks/{{ config.i }}; exit {{ config.code }}']\nargs = 'none'\nnode_fraction = 0.5",
        );
        let relay = Relay::start(&cluster, |_| Fault::None);
        for number in std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|number| *number < launches) {
            let random = Rng::with_seed(number as u64);
            Trial { cluster: &cluster, relay: &relay, tally: &tally, random, id: format!("trial-{number}") }.run();
        }
    };
    std::thread::scope(|scope| (0..6).for_each(|_| _ = scope.spawn(work)));
    eprintln!("{launches} launches: {tally:?}");
    assert!(tally.kills.load(Relaxed) > 0 && tally.runs_checked.load(Relaxed) > 0);
    assert_eq!([&tally.duplicated, &tally.orphaned, &tally.misreported].map(|count| count.load(Relaxed)), [0, 0, 0]);
}
