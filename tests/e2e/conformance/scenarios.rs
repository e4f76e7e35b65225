//! What every target must do. Launches are slow, so each serves several checks.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use super::Site;
pub use super::files::*;
pub use super::folders::*;
pub use super::provenance::*;
pub use super::stages::*;
pub use super::steered::*;
use crate::scripted::ID;
use crate::support::{Sandbox, column, eventually};

/// What shells, YAML, CSV, templates and the kubelet would each like to change.
const AWKWARD: [&str; 3] = ["$(HOME) $$ ${A} `id` $(id) %s \\n *", "it's \"so\",\n\t{{ a }} #: é 🎲 ", ""];
/// Prints each argument and a variable in hex, so that nothing on the way back can hide a change.
const SHOW: &str = r#"for word in "$@" "$AWKWARD"; do printf %s "$word" | od -An -v -tx1 | tr -d ' \n'; echo .; done"#;
/// `await FILE` fails the run after a minute, since the neighbour that is to make the file may have failed.
const PRELUDE: &str =
    r#"i=$SWEEP_RUN_INDEX; await() { for n in $(seq 300); do [ ! -e "$1" ] || return 0; sleep 0.2; done; exit 99; }"#;

fn shown(words: &[&str]) -> String {
    words.iter().map(|word| word.bytes().map(|byte| format!("{byte:02x}")).collect::<String>() + ".\n").collect()
}

pub fn define(sandbox: &Sandbox, script: &str, rest: &str) {
    let command = json!(["sh", "-c", format!("{PRELUDE}; {script}"), "sh"]);
    sandbox.write("sweep.toml", format!("name = 't'\ncommand = {command}\n{rest}\n"));
}

fn listed(sandbox: &Sandbox, field: &str) -> Value {
    column(&sandbox.sweep(&["list", "-o", "json"]).success().json(), field)
}

/// Logs may trail the states.
#[track_caller]
fn await_log(sandbox: &Sandbox, id: &str, run: usize, expected: &str) {
    let log = || sandbox.sweep(&["logs", id, &run.to_string()]).stdout;
    eventually(&format!("run {run} has printed {expected}"), || log().len() >= expected.len());
    assert_eq!(log(), expected);
}

pub fn a_launch_from_its_dry_run_to_its_deletion(site: &dyn Site, target: &str) {
    let sandbox = site.sandbox();
    let script = format!("{SHOW}; echo loss=$i.5 >&2; [ $i.$SWEEP_ATTEMPT != 1.1 ] || exit 7");
    let rest = |values: &[&str]| {
        format!(
            "node_fraction = '1/3'\nmetrics.loss = 'min'\nenv.AWKWARD = {}\ngrid.x = {}",
            json!(AWKWARD[0]),
            json!(values)
        )
    };
    define(sandbox, &script, &rest(&AWKWARD));
    let log_of = |run: usize, value: &str| format!("{}loss={run}.5\n", shown(&[&format!("--x={value}"), AWKWARD[0]]));

    let dry_run = sandbox.sweep(&["apply", "sweep.toml", "--dry-run", "--launch-id", ID, "-o", "json"]).success();
    // A target may encode the commands, and `local` shows nothing else.
    assert!(["exit 7", ID].iter().any(|part| dry_run.json().to_string().contains(part)), "{}", dry_run.stdout);
    assert_eq!((site.belongings(), listed(sandbox, "launch_id")), (vec![], json!([])));

    // One of three runs in a container fails, and only that one is said to.
    assert_eq!(sandbox.plan(&[])["containers"].as_array().unwrap().len(), 1);
    assert_eq!(sandbox.apply_and_wait().exits(3).stdout, format!("{ID}\n"));
    assert_eq!(sandbox.of_runs(ID, "state"), json!(["succeeded", "failed", "succeeded"]));
    assert_eq!(sandbox.of_runs(ID, "exit_code"), json!([0, 7, 0]));
    for (run, value) in AWKWARD.into_iter().enumerate() {
        await_log(sandbox, ID, run, &log_of(run, value));
    }
    let row = ["launch_id", "target", "state", "user"].map(|field| listed(sandbox, field));
    assert_eq!(json!(row), json!([[ID], [target], ["failed"], ["ada"]]));

    sandbox.sweep(&["retry", ID, "--wait"]).success();
    assert_eq!(sandbox.of_runs(ID, "state"), json!(["succeeded", "succeeded", "succeeded"]));
    assert_eq!(sandbox.of_runs(ID, "attempts"), json!([1, 2, 1]));

    // Only what is new is launched.
    assert_eq!(sandbox.sweep(&["apply", "sweep.toml"]).success().says("nothing to launch").stdout, "");
    define(sandbox, &script, &rest(&[&AWKWARD[..], &["new"]].concat()));
    sandbox.sweep(&["apply", "sweep.toml", "--launch-id", "more", "--wait"]).success();
    assert_eq!(sandbox.of_runs("more", "name"), json!(["t-003"]));

    assert_ne!(site.belongings(), Vec::<String>::new());
    sandbox.sweep(&["delete", ID, "more"]).success();
    assert_eq!((site.belongings(), listed(sandbox, "launch_id")), (vec![], json!([])));

    // Outcomes and metrics outlive what was deleted.
    sandbox.sweep(&["apply", "sweep.toml"]).success().says("nothing to launch");
    let results = sandbox.sweep(&["results", "sweep.toml", "-o", "json"]).success().json();
    assert_eq!(column(&column(&results, "metrics"), "loss"), json!([0.5, 1.5, 2.5, 3.5]));
    assert_eq!(column(&column(&results, "config"), "x"), json!([AWKWARD[0], AWKWARD[1], AWKWARD[2], "new"]));
}

pub fn one_run_is_cancelled_and_then_all(site: &dyn Site, _: &str) {
    let sandbox = site.sandbox();
    define(
        sandbox,
        "trap 'echo saved; exit 0' TERM; sleep 600 & echo ready; wait",
        "node_fraction = 0.5\ngrid.x = [0, 1]",
    );
    sandbox.start();
    (0..2).for_each(|run| await_log(sandbox, ID, run, "ready\n"));
    if site.cancels_single_runs() {
        sandbox.sweep(&["cancel", ID, "1"]).success();
        sandbox.await_states(ID, json!(["running", "cancelled"]));
    } else {
        sandbox.sweep(&["cancel", ID, "1"]).exits(1);
        assert_eq!(sandbox.of_runs(ID, "state"), json!(["running", "running"]));
    }
    sandbox.sweep(&["cancel", ID]).success();
    sandbox.sweep(&["wait", ID]).exits(3).says("2 cancelled");
    (0..2).for_each(|run| await_log(sandbox, ID, run, "ready\nsaved\n"));
}

pub fn a_run_that_is_out_of_time_fails_whatever_its_exit_code(site: &dyn Site, _: &str) {
    let sandbox = site.sandbox();
    define(sandbox, "trap 'exit 0' TERM; sleep 600 & wait", "timeout = '1s'");
    sandbox.apply_and_wait().exits(3);
    assert_eq!([sandbox.of_runs(ID, "state"), sandbox.of_runs(ID, "reason")], [json!(["failed"]), json!(["timeout"])]);
}

pub fn one_command_runs_without_a_file(site: &dyn Site, _: &str) {
    let sandbox = site.sandbox();
    let (env, script) = (format!("AWKWARD={}", AWKWARD[0]), format!("{SHOW}; sleep 600"));
    let run = ["run", "--launch-id", ID, "--env", &env, "--", "sh", "-c", &script, "sh"];
    sandbox.sweep(&[&run[..], &AWKWARD].concat()).success();
    await_log(sandbox, ID, 0, &shown(&[&AWKWARD[..], &AWKWARD[..1]].concat()));
    // A launch can also be deleted while it runs.
    sandbox.sweep(&["delete", ID]).success();
    assert_eq!(site.belongings(), Vec::<String>::new());
}

pub fn a_watcher_sees_live_metrics_and_adds_and_cancels_runs(site: &dyn Site, _: &str) {
    let sandbox = site.sandbox();
    let script = "echo step=3 loss=${1#--x=}; [ $i = 1 ] || { trap exit TERM; sleep 170 & wait; }";
    define(sandbox, script, "metrics.loss = 'min'\nmax_parallel = 2\ngrid.x = [0.5]");
    sandbox.start();
    let mut pipe = sandbox.program(env!("CARGO_BIN_EXE_sweep"));
    let mut pipe = pipe.args(["pipe", ID]).stdin(Stdio::piped()).stderr(Stdio::inherit()).spawn().unwrap();
    let (mut orders, news) = (pipe.stdin.take().unwrap(), BufReader::new(pipe.stdout.take().unwrap()));
    let news = news.lines().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let mut metrics = news.filter(|line| line["metric"] == "loss");
    let loss =
        |run: usize, value: f64| json!({ "run": run, "attempt": 1, "metric": "loss", "step": 3.0, "value": value });

    assert_eq!(metrics.next(), Some(loss(0, 0.5)));
    writeln!(orders, r#"{{"add": [{{"x": 0.25}}]}}"#).unwrap();
    assert_eq!(metrics.next(), Some(loss(1, 0.25)));
    writeln!(orders, r#"{{"cancel": [0]}}"#).unwrap();
    drop(orders);
    assert_eq!((metrics.next(), pipe.wait().unwrap().code()), (None, Some(0)));
    assert_eq!(sandbox.of_runs(ID, "state"), json!(["cancelled", "succeeded"]));

    sandbox.sweep(&["delete", ID]).success();
    assert_eq!(site.belongings(), Vec::<String>::new());
    let best = &sandbox.sweep(&["results", ID, "-o", "json"]).success().json()[0];
    assert_eq!([&best["config"], &best["metrics"]], [&json!({ "x": 0.25 }), &json!({ "loss": 0.25 })]);
}

pub fn a_queue_starts_each_run_as_its_share_comes_free(site: &dyn Site, _: &str) {
    let sandbox = site.sandbox();
    // The first run ends only once the last has begun beside it.
    let script = r#"last=$SWEEP_RUN_DIR/../last; [ $i != 7 ] || : >"$last"; echo loss=$i
        [ $i != 0 ] || await "$last"; [ $i != 6 ]"#;
    define(sandbox, script, "metrics.loss = 'min'\nnode_fraction = 0.5\nmax_parallel = 1\ngrid.x = 'range(8)'");
    sandbox.apply_and_wait().exits(3).says("7 succeeded, 1 failed");
    let rows = sandbox.sweep(&["results", ID, "-o", "json", "--sort", "x"]).success().json();
    assert_eq!(column(&column(&rows, "metrics"), "loss"), json!([0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]));
    assert!(rows[0]["usage"]["cpu_seconds"].is_number() && rows[6]["state"] == "failed", "{rows}");
}

pub fn packed_runs_work_apart_and_their_files_give_metrics(site: &dyn Site, target: &str) {
    let sandbox = site.sandbox();
    let script = r#"cat head.csv >log.csv; echo 7,$i >>log.csv; : >"$SWEEP_RUN_DIR/../ready$i"
        await "$SWEEP_RUN_DIR/../ready$((1 - i))"; cp log.csv seen.csv"#;
    let private = if target == "local" { ", private = true" } else { "" };
    let rest = format!(
        "node_fraction = 0.5\ngrid.x = [0, 1]\ncode = {{ from = 'snapshot', include = ['head.csv']{private} }}"
    );
    define(sandbox, script, &format!("{rest}\nmetrics.loss = {{ goal = 'min', from = 'seen.csv' }}"));
    sandbox.write("head.csv", "step,loss\n").apply_and_wait().success();
    let rows = sandbox.sweep(&["results", ID, "-o", "json", "--series"]).success().json();
    assert_eq!(column(&rows, "metrics"), json!([{ "loss": 0.0 }, { "loss": 1.0 }]));
    assert_eq!(rows[1]["series"]["loss"], json!({ "axis": "step", "steps": [7.0], "values": [1.0] }));
}
