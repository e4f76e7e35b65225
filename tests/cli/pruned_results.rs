//! Pruned runs in `sweep results` and `sweep report`.

use serde_json::{Value, json};

use crate::scripted::{ID, scripted};
use crate::support::{Output, Sandbox, assert_contains, column};

/// A run that calls `hang` answers TERM with exit 0, as a trainer that saves a checkpoint does.
const HANG: &str = "hang() { trap 'exit 0' TERM; note \"waits$i\" yes; await never; }";

/// Launches `script`, prunes the runs `pruned` once they hang, and waits for the launch to succeed.
fn pruned_by_hand(script: &str, rest: &str, pruned: &[usize]) -> Sandbox {
    let sandbox =
        scripted(&format!("{HANG}\n{script}"), &format!("node_fraction = '1/16'\nmetrics.loss = 'min'\n{rest}"));
    let runs: Vec<_> = pruned.iter().map(ToString::to_string).collect();
    sandbox.start();
    runs.iter().for_each(|run| _ = sandbox.await_note(&format!("waits{run}")));
    let runs: Vec<_> = runs.iter().map(String::as_str).collect();
    sandbox.sweep(&[&["cancel", ID, "--prune"], &runs[..]].concat()).success();
    let ending = sandbox.sweep(&["wait", ID]).success();
    assert!(!ending.stderr.contains("retry"), "{}", ending.stderr);
    sandbox
}

#[track_caller]
fn results(sandbox: &Sandbox, flags: &[&str]) -> Output {
    sandbox.sweep(&[&["results", ID], flags].concat()).success()
}

fn report(sandbox: &Sandbox) -> Value {
    let page = sandbox.sweep(&["report", ID, "--out", "-"]).success().stdout;
    let (_, rest) = page.split_once(r#"id="data">"#).unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

#[test]
fn a_run_that_was_pruned_at_a_better_value_does_not_win() {
    let script = "if [ $i = 1 ]; then echo step=1 loss=0.0 acc=9; hang; fi\nfor s in 1 2 3 4; do echo step=$s loss=1.0 acc=1; done";
    let sandbox = pruned_by_hand(script, "metrics.acc = 'max'\ngrid = { x = [0, 1], y = [5] }", &[1]);
    let table = "\
RUN    x  loss↓  acc↑  STATE
t-000  0  1      1     succeeded
t-001  1  -      -     pruned at step 1 with 0
";
    let shown = results(&sandbox, &[]);
    assert_eq!((shown.stdout.as_str(), shown.stderr.as_str()), (table, ""));
    let stdout = |flags: &[&str]| results(&sandbox, flags).stdout;
    assert_eq!(stdout(&["--best"]), "x = 0\ny = 5\n");
    results(&sandbox, &["--best", "--sort", "acc"]).says("the best is t-000").says("lacks 1 pruned run, whose `acc`");
    assert_eq!(stdout(&["--best-per", "y", "--columns", "run", "-o", "csv"]), "RUN\nt-000\n");
    assert_eq!(stdout(&["--where", "loss < 2", "--columns", "run", "-o", "csv"]), "RUN\nt-000\n");
    assert_eq!(stdout(&["--pivot", "y,x"]), "y  x=0  x=1\n5  1    pruned\n");
    assert_eq!(stdout(&["--pivot", "y,x", "-o", "csv"]), "y,x=0,x=1\n5,1.0,\n");
    assert_contains(&stdout(&["--columns", "x,loss", "-o", "latex"]), "0 & 1 \\\\\n1 & pruned \\\\\n");
    let csv = stdout(&["-o", "csv"]);
    assert_contains(&csv, ",pruned_step,pruned_value,config.x,metrics.loss,metrics.acc\n");
    assert!(csv.ends_with(",1.0,0.0,1,,\n"), "{csv}");
    sandbox.sweep(&["results", ID, "--best", "--only", "x == 1"]).exits(1).says("no run has succeeded");

    let report = report(&sandbox);
    assert_eq!((&report["metrics"][0]["winner"], &report["metrics"][0]["values"]), (&json!(0), &json!([1.0, null])));
    assert_eq!((&report["cost"]["total"], &report["cost"]["saved"]), (&json!(1.25), &json!(0.75)));

    sandbox.sweep(&["delete", ID, "--yes"]).success();
    for subject in [ID, "sweep.toml"] {
        let rows = sandbox.sweep(&["results", subject, "-o", "json"]).success().json();
        assert_eq!(column(&rows, "state"), json!(["succeeded", "pruned"]));
        assert_eq!(column(&column(&rows, "metrics"), "loss"), json!([1.0, null]));
        assert_eq!(
            [column(&rows, "pruned_step"), column(&rows, "pruned_value")],
            [json!([null, 1.0]), json!([null, 0.0])]
        );
    }
}

#[test]
fn a_run_without_a_value_cannot_win_whether_it_succeeded_or_was_pruned() {
    let script =
        r#"case $i in 0) echo '{"step": 3, "loss": null}'; echo step=4 ;; 1) hang ;; 2) echo step=1 loss=7 ;; esac"#;
    let sandbox = pruned_by_hand(script, "grid.x = 'range(3)'", &[1]);
    let table =
        "RUN    x  loss↓  STATE\nt-002  2  7      succeeded\nt-000  0  -      succeeded\nt-001  1  -      pruned\n";
    assert_eq!(results(&sandbox, &[]).stdout, table);
    assert_eq!(report(&sandbox)["metrics"][0]["winner"], 2);
    sandbox.sweep(&["results", ID, "--best", "--only", "x < 2"]).exits(1).says("no run has succeeded with a number");
}

#[test]
fn a_group_with_a_pruned_run_has_no_mean_and_cannot_win() {
    let script = "echo step=1 loss=$i; [ $i = 1 ] && hang; true";
    let sandbox = pruned_by_hand(script, "mean_over = ['seed']\ngrid = { x = [0, 1], seed = [0, 1] }", &[1]);
    let groups = results(&sandbox, &["-o", "json"]).says("no mean for 1 group in which a run was pruned").json();
    assert_eq!(column(&column(&column(&groups, "metrics"), "loss"), "mean"), json!([2.5, null]));
    assert_eq!(column(&groups, "pruned"), json!([0, 1]));
    assert_contains(&results(&sandbox, &[]).stdout, "0/2  1 succeeded, 1 pruned\n");
    assert_eq!(results(&sandbox, &["--best"]).stdout, "x = 1\n");
    for (state, x) in [("succeeded", 1), ("pruned", 0)] {
        let flags = ["--where", &format!("state == '{state}'"), "--columns", "x", "-o", "csv"];
        assert_eq!(results(&sandbox, &flags).stdout, format!("x\n{x}\n"));
    }
    assert_eq!(column(&report(&sandbox)["metrics"][0]["means"], "mean"), json!([null, 2.5]));
}

#[test]
fn many_pruned_runs_leave_room_for_the_others() {
    let script =
        "case $i in 12) echo loss=99; exit ;; 7) echo step=2 loss=50 ;; *) echo step=1 loss=$((20 - i)) ;; esac; hang";
    let sandbox = pruned_by_hand(script, "grid.x = 'range(13)'", &Vec::from_iter(0..12));
    let table = results(&sandbox, &["--columns", "x"]).says("`--top 13` lists the other pruned runs too").stdout;
    assert_eq!(table, "x\n12\n7\n11\n10\n9\n8\n… and 7 more: 7 pruned\n");
    let lines = |flags: &[&str]| results(&sandbox, flags).stdout.lines().count();
    assert_eq!(
        [lines(&["--top", "13"]), lines(&["-o", "csv"]), lines(&["--where", "state == 'pruned'"])],
        [14, 14, 13]
    );
}

#[test]
fn a_pruned_run_costs_its_share_of_the_runs_that_are_like_it() {
    let script =
        "n=2; [ $i -ge 2 ] && n=8; for s in $(seq $n); do echo step=$s loss=1; [ $((i % 2)) = 1 ] && hang; done; true";
    let sandbox = pruned_by_hand(script, "mean_over = ['seed']\ngrid = { n = [2, 8], seed = [0, 1] }", &[1, 3]);
    assert_eq!(report(&sandbox)["cost"]["total"], 2.0 + 1.0 / 2.0 + 1.0 / 8.0);
}

#[test]
fn a_search_has_short_numbers_and_no_advice_on_a_key_that_does_not_matter() {
    let sandbox = Sandbox::with(
        r#"
        command = ["echo", "loss={{ x }}"]
        args = "none"
        target = "local"
        node_fraction = "1/40"
        max_parallel = 1
        sampler = "bayes"
        samples = 40
        metrics.loss = "min"
        base = { x = 2.0, idle = 2.0 }
        random = { x = "uniform(2, 3)", idle = "uniform(2, 3)" }
        "#,
    );
    // The search starts from `base`, which is the best and has both keys at an end.
    sandbox.apply_and_wait().success();
    let shown = results(&sandbox, &["--columns", "x,idle"]).says("the best `x` is on the edge");
    assert!(!shown.stderr.contains("`idle`"), "{}", shown.stderr);
    let longest = |text: &str| text.split([' ', ',', '\n']).map(str::len).max();
    assert_eq!(longest(&shown.stdout), Some("2.12345".len()));
    assert!(longest(&results(&sandbox, &["--columns", "x,idle", "-o", "csv"]).stdout) > Some(10));
}
