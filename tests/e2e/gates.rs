//! Runs that end when a test says so, and ways to wait for what `sweep` reports of them.

use std::io::{BufRead, BufReader, Read};
use std::process::Child;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::api::JOBS;
use crate::cluster::Cluster;
use crate::support::{column, eventually};

/// Makes two tests from each function, which is called with the name of each.
macro_rules! both_ways {
    ($first:ident, $second:ident: $($test:ident),+) => {$(
        mod $test {
            #[test]
            #[ignore = "needs a cluster"]
            fn $first() {
                super::$test(stringify!($first));
            }

            #[test]
            #[ignore = "needs a cluster"]
            fn $second() {
                super::$test(stringify!($second));
            }
        }
    )+};
}
pub(crate) use both_ways;

macro_rules! on_both_layouts {
    ($($test:ident),+ $(,)?) => { $crate::gates::both_ways!(jobs, indexed: $($test),+); };
}
pub(crate) use on_both_layouts;

/// In a script, `$i` is the run's index, and `gate` waits for `open` and then exits with the code that it was given.
const PRELUDE: &str =
    "i=$SWEEP_RUN_INDEX; gate() { until [ -s /tmp/go-$i ]; do sleep 0.3; done; exit $(cat /tmp/go-$i); }";

/// A sweep `s` of `runs` runs of the shell `script`. `more` is further top-level lines.
pub fn sweep_of(layout: &str, runs: usize, script: &str, more: &str) -> Cluster {
    Cluster::with(&format!(
        "name = 's'\nargs = 'none'\nenv.N = '{{{{ n }}}}'\ncommand = ['sh', '-c', '''{PRELUDE}\n{script}\n''']\ngrid.n = 'range({runs})'\n\
         grace = '2s'\nkubernetes.layout = '{layout}'\n{more}\n"
    ))
}

/// As `eventually`, but asks less often: what it waits for takes seconds, and needs the CPU.
#[track_caller]
pub fn poll(what: &str, mut holds: impl FnMut() -> bool) {
    let mut next_look = Instant::now();
    eventually(what, || {
        if Instant::now() < next_look {
            return false;
        }
        let held = holds();
        next_look = Instant::now() + Duration::from_millis(600);
        held
    });
}

impl Cluster {
    /// One field of each run in `status`.
    #[track_caller]
    pub fn field(&self, id: &str, field: &str) -> Value {
        column(&self.status(id)["runs"], field)
    }

    #[track_caller]
    pub fn await_states(&self, id: &str, states: &[&str]) {
        poll(&format!("the runs are {states:?}"), || self.field(id, "state") == json!(states));
    }

    /// Waits until this run's reason holds `text`, and gives the run.
    #[track_caller]
    pub fn await_reason(&self, id: &str, run: usize, text: &str) -> Value {
        let mut seen = Value::Null;
        poll(&format!("the reason is `{text}`"), || {
            seen = self.status(id)["runs"][run].take();
            seen["reason"].as_str().is_some_and(|reason| reason.contains(text))
        });
        seen
    }

    /// Waits until the pods' logs hold `text` exactly `number` times.
    #[track_caller]
    pub fn await_lines(&self, text: &str, number: usize) {
        poll(&format!("{number} lines say `{text}`"), || self.pod_logs().matches(text).count() == number);
    }

    /// The names of the pods that run and are not being deleted, once there is one.
    #[track_caller]
    pub fn running_pods(&self) -> Vec<String> {
        let mut names = Vec::new();
        poll("a pod runs", || {
            let is_live =
                |pod: &Value| pod["status"]["phase"] == "Running" && pod["metadata"]["deletionTimestamp"].is_null();
            names = self.get("pods").into_iter().filter(is_live).map(|pod| name_of(&pod)).collect();
            !names.is_empty()
        });
        names
    }

    /// Runs shell text in a pod. The pod may end before kubectl hears how that went.
    pub fn exec(&self, pod: &str, script: &str) {
        self.kubectl(&["exec", pod, "--", "sh", "-c", script]);
    }

    /// Lets a run through its gate, to exit with `code`.
    #[track_caller]
    pub fn open(&self, run: usize, code: i32) {
        self.running_pods().iter().for_each(|pod| self.exec(pod, &format!("echo {code} >/tmp/go-{run}")));
    }

    #[track_caller]
    pub fn patch_jobs(&self, patch: &Value) {
        for job in self.get("jobs") {
            self.api.demand("PATCH", &self.api.path(JOBS, &format!("/{}", name_of(&job))), patch);
        }
    }

    /// What `sweep logs` prints, with further arguments.
    #[track_caller]
    pub fn logs(&self, args: &[&str]) -> String {
        self.sweep(&[&["logs"], args].concat()).success().stdout
    }
}

pub fn name_of(object: &Value) -> String {
    object["metadata"]["name"].as_str().unwrap().to_owned()
}

/// Reads up to the end of the first line that holds `text`, and not a byte further. Gives all that it read.
#[track_caller]
pub fn read_until(stream: &mut Option<impl Read>, text: &str) -> String {
    let (mut reader, mut read) = (BufReader::with_capacity(1, stream.as_mut().unwrap()), String::new());
    loop {
        let start = read.len();
        assert!(reader.read_line(&mut read).unwrap() > 0, "`{text}` is not in:\n{read}");
        if read[start..].contains(text) {
            return read;
        }
    }
}

/// A `wait` that has had its first look at a launch that is still going.
#[track_caller]
pub fn begin_wait(cluster: &Cluster, id: &str) -> Child {
    let mut wait = cluster.spawn(&["wait", id, "--timeout", "3m"]);
    read_until(&mut wait.stderr, &format!("{id} (s): "));
    wait
}
