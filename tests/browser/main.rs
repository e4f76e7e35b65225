//! `sweep report` in real Chromium. Each test makes a report, and `checks.py` reads it as a person would.
//! All of them fail on an error in the console, and on any request.

#[path = "../support/mod.rs"]
mod support;

use serde_json::json;
use support::{REPOSITORY, Sandbox};

/// Eight runs, of which one fails, one diverges and one turns NaN. Only two have an accuracy.
const MEASURED: &str = r#"
command = ["sh", "train.sh", "{{ run.index }}"]
args = "none"
target = "local"
node_fraction = 0.25
metrics = { loss = "min", accuracy = "max" }

[grid]
optim.lr = [0.001, 0.01, 0.1, 1.0]
seed = [0, 1]
"#;

const TRAIN: &str = r#"
run=$1
set -- 0.7 0.9 0.1 0.3 0.02 0.01 nan 1e30
shift "$run"
printf 'step=10 loss=2\nstep=20 loss=1\nstep=30 loss=%s\n' "$1"
case $run in 0) echo accuracy=0.5 ;; 1) echo accuracy=0.75 ;; 5) exit 1 ;; esac
"#;

fn measured() -> Sandbox {
    let sandbox = Sandbox::with(MEASURED);
    sandbox.write("train.sh", TRAIN).sweep(&["apply", "sweep.toml", "--wait"]).exits(3);
    sandbox
}

#[track_caller]
fn check(sandbox: &Sandbox, subject: &str, name: &str) {
    sandbox.sweep(&["report", subject, "--out", "report.html"]).success();
    let python = std::env::var("SWEEP_TEST_PYTHON").expect("tests/end-to-end sets SWEEP_TEST_PYTHON");
    let mut checks = sandbox.program(&python);
    checks.args(["-B", &format!("{REPOSITORY}/tests/browser/checks.py"), name]);
    checks.envs(std::env::var_os("SWEEP_TEST_CHROMIUM").map(|path| ("SWEEP_TEST_CHROMIUM", path)));
    sandbox.finish(checks.spawn().unwrap()).success();
}

#[test]
#[ignore = "needs Chromium"]
fn the_table_sorts_and_the_filter_drives_the_plots() {
    check(&measured(), "last", "results");
}

#[test]
#[ignore = "needs Chromium"]
fn it_fits_a_phone_in_dark_and_light() {
    check(&measured(), "sweep.toml", "phone_in_the_dark");
}

#[test]
#[ignore = "needs Chromium"]
fn text_stays_text_and_large_integers_stay_exact() {
    let texts =
        json!(["</script><script>alert(1)</script>", "<!--<script>", "<a>x</a><br>", "&lt;%{x}$a$", "<img/src>"]);
    let sandbox = Sandbox::with(&format!(
        r#"
        command = ["echo", "got 1"]
        target = "local"
        node_fraction = 0.1
        metrics."<b>m</b>" = {{ goal = "min", pattern = 'got (\d+)' }}
        grid."<i>key</i>" = {texts}
        grid.big = [9007199254740992, 9007199254740993]
        "#
    ));
    sandbox.write("texts.json", texts.to_string()).sweep(&["apply", "sweep.toml", "--wait"]).success();
    check(&sandbox, "sweep.toml", "text_stays_text");
}

#[test]
#[ignore = "needs Chromium"]
fn a_plan_with_values_of_every_kind_needs_no_results() {
    let sandbox = Sandbox::with(
        r#"
        command = ["true"]
        image = "busybox"
        args = "json"
        node_fraction = "1/2 if n == 0 else 1/16"
        resources.gpu = 4
        metrics.loss = "min"
        overrides = [{ zip = { n = [0, 1, 2, 3, 4], mixed = ["auto", 2, [1, 2], true, 0.5] } }, { set.n = 5 }]
        "#,
    );
    check(&sandbox, "sweep.toml", "plan_alone");
}

#[test]
#[ignore = "needs Chromium"]
fn ten_thousand_runs_load_sort_and_filter() {
    let sandbox = Sandbox::with(
        r#"
        command = ["true"]
        target = "local"
        node_fraction = 0.25
        metrics.loss = "min"
        grid = { lr = "logspace(1e-5, 1, 100)", width = "range(1, 21)", seed = "range(5)" }
        "#,
    );
    check(&sandbox, "sweep.toml", "ten_thousand");
}
