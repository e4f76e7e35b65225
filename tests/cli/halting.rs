//! Sweeps that halt when they are doomed, that start with a canary, or that measure their own share of a node.

use serde_json::json;

use crate::scripted::{ID, scripted};
use crate::support::{assert_contains, eventually};

const SEARCH: &str = "sampler = 'bayes'\nbudget = 9\nrandom.x = 'uniform(0, 1)'\n";

#[test]
fn max_failures_cancels_the_rest_unless_a_run_has_succeeded() {
    let rest = "grid.x = [0, 1, 2, 3, 4]\nmax_failures = 2";
    let sandbox = scripted("[ $i -ge 2 ] && await never; exit 1", rest);
    sandbox.apply_and_wait().exits(3).says("has halted: 2 runs failed and none succeeded");
    assert_eq!(sandbox.of_runs(ID, "state"), json!(["failed", "failed", "cancelled", "cancelled", "cancelled"]));
    sandbox.sweep(&["steer", ID]).exits(3);

    let sandbox = scripted("[ $i = 0 ] || [ $i = 4 ]", rest);
    sandbox.apply_and_wait().exits(3).says("3 of 5 runs did not succeed");
    assert_eq!(sandbox.of_runs(ID, "state")[4], "succeeded");
}

#[test]
fn a_canary_holds_the_other_containers_back_until_it_prints_a_metric() {
    let rest = "grid.x = [0, 1, 2]\nmax_parallel = 3\nmetrics.loss = 'min'";
    let sandbox = scripted("await speak; echo loss=1; await go", rest);
    let apply = ["apply", "sweep.toml", "--launch-id", ID, "--canary", "--set", "max_failures=2"];
    sandbox.sweep(&apply[..5]).exits(2).says("needs `max_failures`");
    sandbox.sweep(&apply).success();
    sandbox.await_states(ID, json!(["running"]));
    sandbox.write("speak", "").await_states(ID, json!(["running", "running", "running"]));
    sandbox.write("go", "").sweep(&["wait", ID]).success();

    let sandbox = scripted("echo $i >>starts; exit 1", rest);
    sandbox.sweep(&[&apply[..], &["--wait"]].concat()).exits(3).says("has halted");
    assert_eq!(sandbox.read("starts"), "0\n1\n");
}

#[test]
fn a_search_whose_metric_never_comes_halts_and_names_what_was_printed() {
    let sandbox = scripted("echo step=1 val/loss=0.5", &format!("{SEARCH}metrics.val_loss = 'min'"));
    sandbox.apply_and_wait().exits(3).says("t-000 ended without a value for `val_loss`");
    assert_eq!(sandbox.of_runs(ID, "state"), json!(["succeeded"]));
    let status = sandbox.sweep(&["status", ID, "-o", "json"]).json();
    assert_contains(status["steering"]["reason"].as_str().unwrap(), "val/loss");
}

#[test]
fn early_stopping_that_cannot_work_halts_after_the_first_run() {
    for (script, flaw) in [
        ("echo loss=2; echo loss=1", "2 times without a step"),
        ("echo step=100 loss=1", "only at its end"),
        (r#"echo '{"loss": 1}' >$SWEEP_METRICS_FILE"#, "only at its end"),
        ("echo step=500 loss=2; echo step=5000 loss=1", "up to step 5000, and `steps` is 100"),
        ("echo epoch=0 loss=2; echo epoch=1 loss=1", "up to epoch 1, and `steps` is 100"),
    ] {
        let sandbox = scripted(script, &format!("{SEARCH}metrics.loss = 'min'\nearly_stop.steps = 100"));
        sandbox.apply_and_wait().exits(3).says(flaw);
        assert_eq!(sandbox.of_runs(ID, "state"), json!(["succeeded"]));
    }
}

#[test]
fn a_search_whose_runs_all_fail_at_once_ends_although_they_cost_nothing() {
    let sandbox =
        scripted("exit 1", &format!("{SEARCH}metrics.loss = 'min'\nearly_stop.steps = 100\nnode_fraction = 0.125"));
    sandbox.apply_and_wait().exits(3).says("runs have all failed");
    assert!((30..=38).contains(&sandbox.of_runs(ID, "state").as_array().unwrap().len()));
}

#[cfg(target_os = "linux")] // Memory is measured through /proc.
#[test]
fn auto_measures_the_first_run_alone_and_doubles_the_share_of_one_that_runs_out_of_memory() {
    let script = r#"echo $SWEEP_NODE_FRACTION >>share$i; [ $i = 0 ] && { await go; sleep 2; }
        [ $i = 2 ] && [ $SWEEP_ATTEMPT = 1 ] && { echo "torch.OutOfMemoryError: CUDA out of memory"; exit 1; }; true"#;
    let sandbox = scripted(script, "grid.x = [0, 1, 2]\nnode_fraction = 'auto'");
    sandbox.start();
    eventually("the first has started", || sandbox.has("share0"));
    assert_eq!(sandbox.of_runs(ID, "state").as_array().unwrap().len(), 1);
    sandbox.write("go", "").sweep(&["wait", ID]).success();
    let shares = |run: usize| -> Vec<f64> {
        let share = |line: &str| {
            line.split_once('/')
                .map_or(1.0, |(top, bottom)| top.parse::<f64>().unwrap() / bottom.parse::<f64>().unwrap())
        };
        sandbox.read(&format!("share{run}")).lines().map(share).collect()
    };
    let measured = shares(1)[0];
    assert!(measured <= 0.5);
    assert_eq!((shares(0), shares(2)), (vec![1.0], vec![measured, 2.0 * measured]));
    assert_eq!(sandbox.of_runs(ID, "state"), json!(["succeeded", "succeeded", "succeeded"]));
}
