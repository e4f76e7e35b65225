//! Metrics from the files that real libraries write. `tests/end-to-end writers` installs those.

#[path = "../support/mod.rs"]
mod support;

use serde_json::{Value, json};
use support::scripted::ID;
use support::{REPOSITORY, Sandbox, eventually};

fn sandbox() -> Sandbox {
    let offline =
        [("WANDB_MODE", "offline"), ("WANDB_ERROR_REPORTING", "false"), ("WANDB_BASE_URL", "http://127.0.0.1:9")];
    offline.iter().fold(Sandbox::new(), |sandbox, (name, value)| sandbox.env(name, value))
}

fn python() -> String {
    std::env::var("SWEEP_TEST_PYTHON").expect("run these tests through tests/end-to-end")
}

fn sweep(library: &str, metrics: &str) -> Sandbox {
    let (sandbox, command) = (sandbox(), json!([python(), format!("{REPOSITORY}/tests/writers/program.py"), library]));
    sandbox.write("sweep.toml", format!("target = 'local'\ncommand = {command}\nargs = 'none'\n{metrics}"));
    sandbox
}

fn row(sandbox: &Sandbox) -> Value {
    sandbox.sweep(&["results", ID, "-o", "json", "--series"]).success().json()[0].take()
}

#[track_caller]
fn assert_curve(row: &Value, third: f64) {
    assert_eq!(
        row["series"]["loss"],
        json!({ "axis": "step", "steps": [0.0, 10.0, 20.0, 30.0], "values": [0.9, 0.1, third, 0.4] })
    );
    assert_eq!((&row["metrics"]["loss"], &row["reason"]), (&json!(0.4), &Value::Null));
}

fn is_followed_while_it_runs(library: &str, from: &str, third: f64) {
    let sandbox = sweep(
        library,
        &format!("env.PAUSE = 'go'\nmetrics.loss = {{ goal = 'min', from = '{from}', name = 'val/loss' }}"),
    );
    sandbox.start();
    eventually("status has the value so far", || sandbox.of_runs(ID, "latest") == json!([{ "loss": 0.1 }]));
    assert_eq!(sandbox.of_runs(ID, "step"), json!([10.0]));
    sandbox.write("go", "").sweep(&["wait", ID]).success();
    assert_curve(&row(&sandbox), third);

    // The files of the first launch are still there, and are not the second one's.
    sandbox.sweep(&["delete", ID]).success();
    sandbox.sweep(&["apply", "sweep.toml", "--launch-id", ID, "--rerun", "all", "--wait"]).success();
    assert_curve(&row(&sandbox), third);
}

#[test]
#[ignore = "needs tensorboardX"]
fn tensorboardx() {
    is_followed_while_it_runs("tensorboardx", "tensorboard", 0.3);
}

#[test]
#[ignore = "needs lightning-fabric"]
fn lightning_csv() {
    is_followed_while_it_runs("fabric", "lightning_logs/*/metrics.csv", 0.30000001192092896);
}

#[test]
#[ignore = "needs tensorboard"]
fn tensor_summaries_in_two_folders() {
    let sandbox = sweep("tensorboard", "metrics.loss = { goal = 'min', from = 'tensorboard', name = 'val/loss' }");
    sandbox.apply_and_wait().success();
    assert_curve(&row(&sandbox), 0.3);

    let sandbox = sweep(
        "tensorboard",
        "metrics = { loss = { goal = 'min', from = 'tensorboard' }, acc = { goal = 'max', from = 'tensorboard' } }",
    );
    sandbox
        .apply_and_wait()
        .success()
        .says("`loss` is in several folders")
        .says("they have loss, train/loss, val/loss");
    assert_eq!(row(&sandbox)["reason"], "`loss` is from files that are ambiguous or were not read whole");
}

#[test]
#[ignore = "needs wandb"]
fn wandb_history_and_summary() {
    let metrics = "base.scale = 1\nwandb.config = true\n[metrics]\nloss = { goal = 'min', from = 'wandb', name = 'val/loss' }\n\
                   'in.side' = { goal = 'max', from = 'wandb' }\nfinal = { goal = 'min', from = 'wandb' }";
    let sandbox = sweep("wandb", metrics);
    sandbox.apply_and_wait().success();
    assert_curve(&row(&sandbox), 0.30000001192092896);
    assert_eq!(row(&sandbox)["metrics"], json!({ "loss": 0.4, "in.side": 3.0, "final": 0.25 }));
}

#[test]
#[ignore = "needs wandb"]
fn an_imported_wandb_sweep_runs_its_program_unchanged() {
    let (sandbox, command) = (sandbox(), json!([python(), format!("{REPOSITORY}/tests/writers/program.py"), "wandb"]));
    let theirs = format!(
        "method: grid\ncommand: {command}\nmetric: {{name: val/loss}}\nparameters: {{scale: {{values: [2, 1.0e-3]}}}}"
    );
    let imported = sandbox.write("theirs.yaml", theirs).sweep(&["import", "theirs.yaml"]).success().stdout;
    sandbox.write("sweep.toml", imported);
    sandbox
        .sweep(&["apply", "sweep.toml", "--target=local", "--set=node_fraction=0.5", "--launch-id", ID, "--wait"])
        .success();
    let rows = sandbox.sweep(&["results", ID, "-o", "json"]).success().json();
    assert_eq!(support::column(&rows, "metrics"), json!([{ "val/loss": 0.4 * 1e-3 }, { "val/loss": 0.8 }]));
}
