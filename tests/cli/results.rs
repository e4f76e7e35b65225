//! `sweep results`, on launches that really run on this machine.

use serde_json::{Value, json};

use crate::scripted::{ID, scripted};
use crate::support::{Output, REPOSITORY, Sandbox, assert_contains, column, eventually};

const LOSS: &str = "node_fraction = 0.1\nmetrics.loss = 'min'\n";

fn results(sandbox: &Sandbox, args: &[&str]) -> Output {
    sandbox.sweep(&[&["results"], args].concat())
}

#[track_caller]
fn rows(sandbox: &Sandbox, args: &[&str]) -> Value {
    results(sandbox, &[args, &["-o", "json"]].concat()).success().json()
}

fn metric(rows: &Value, name: &str) -> Value {
    column(&column(rows, "metrics"), name)
}

/// Each run executes the line that is its place in `lines`.
fn printing(lines: &[&str], rest: &str) -> Sandbox {
    let cases: String = lines.iter().enumerate().map(|(run, line)| format!("{run}) {line} ;;\n")).collect();
    scripted(&format!("case $i in\n{cases}esac"), rest)
}

#[test]
fn nan_and_missing_rank_last_and_a_failed_run_cannot_win() {
    let lines = ["true", "echo val_loss=0.2 loss=nan", "echo loss=0.1; exit 1", "echo loss=0.7", "echo loss=0.5"];
    let sandbox = printing(&lines, &format!("{LOSS}grid.x = 'range(5)'"));
    sandbox.apply_and_wait().exits(3).says("t-004  4  0.5");
    let table = "\
RUN    x  loss↓  STATE
t-004  4  0.5    succeeded
t-003  3  0.7    succeeded
t-002  2  0.1    failed: the program failed
t-001  1  NaN    succeeded
t-000  0  -      succeeded
";
    assert_eq!(results(&sandbox, &[ID]).success().stdout, table);
    let rows = rows(&sandbox, &["last"]);
    assert_eq!(metric(&rows, "loss"), json!([0.5, 0.7, 0.1, "nan", null]));
    let id = &sandbox.plan(&[])["runs"][4]["id"];
    let promised = json!({
        "id": id, "name": "t-004", "launch_id": ID, "commit": null, "stale": false, "state": "succeeded",
        "config": { "x": 4 }, "metrics": { "loss": 0.5 },
    });
    promised.as_object().unwrap().iter().for_each(|(field, value)| assert_eq!(rows[0].get(field), Some(value)));
    assert_eq!(results(&sandbox, &[ID, "--best"]).success().says("the best is t-004").stdout, "x = 4\n");
    results(&sandbox, &[ID, "--best"]).says("the ranking lacks 1 run that succeeded with no value for `loss`");
    let top = results(&sandbox, &[ID, "--top", "2"]).success().stdout;
    assert!(top.ends_with("0.7    succeeded\n… and 3 more: 2 succeeded, 1 failed\n"), "{top}");
    results(&sandbox, &[ID, "--best", "--only", "x < 3"]).exits(1).says("no run has succeeded with a number");
}

#[test]
fn rows_are_sorted_and_filtered_and_mistakes_are_named() {
    let lines = ["echo loss=2 acc=9", "echo loss=1 acc=7", "echo loss=3 acc=8"];
    let sandbox = printing(&lines, &format!("{LOSS}metrics.acc = 'max'\nmetrics.f1 = 'max'\ngrid.lr = [10, 9, 0.5]"));
    sandbox.apply_and_wait().success().says("no run gave `f1` a value");
    let names = |flags: &[&str]| column(&rows(&sandbox, &[&[ID], flags].concat()), "name");
    assert_eq!(names(&["--sort", "acc"]), json!(["t-000", "t-002", "t-001"]));
    assert_eq!(names(&["--sort", "lr"]), json!(["t-002", "t-001", "t-000"]));
    assert_eq!(names(&["--sort", "lr", "--top", "2"]), json!(["t-001", "t-000"]));
    assert_eq!(names(&["--only", "lr != 9"]), json!(["t-000", "t-002"]));

    assert!(!results(&sandbox, &[ID]).success().stderr.contains("edge"));
    results(&sandbox, &[ID, "--sort", "acc"])
        .success()
        .says("the best `lr` is on the edge of its range: 10 is the highest");
    results(&sandbox, &[ID, "--sort", "los"]).exits(2).says("did you mean `loss`?");
    results(&sandbox, &[ID, "--mean-over", "seed"]).exits(2).says("no key `seed`");
    results(&sandbox, &[ID, "--set", "base.x=1"]).exits(2).says("only its metrics");
    results(&sandbox, &[ID, "--set", "metrics.'a:b'=min"]).exits(1).says("no line can give a value");
    results(&sandbox, &[ID, "--best", "-o", "csv"]).exits(2);
    results(&sandbox, &["calm-heron"]).exits(1).says("there is no launch");
    results(&sandbox, &["other.toml"]).exits(1).says("other.toml");
}

#[test]
fn means_count_what_succeeded_and_keep_a_nan() {
    let values = ["1", "2", "6", "1", "2", "0; exit 1", "0.1", "0.1", "nan"].map(|value| format!("echo loss={value}"));
    let axes = "grid = { lr = [1, 2, 3], seed = [0, 1, 2] }\nderived.data_seed = 'seed + 100'";
    let sandbox = printing(&values.each_ref().map(String::as_str), &format!("{LOSS}{axes}"));
    sandbox.apply_and_wait().exits(3);
    let table = "\
RUNS  lr  loss↓       N    STATE
3-5   2   1.5 ± 0.71  2/3  2 succeeded, 1 failed
0-2   1   3 ± 2.6     3    3 succeeded
6-8   3   NaN         3    3 succeeded
";
    assert_eq!(results(&sandbox, &[ID, "--mean-over", "seed"]).success().stdout, table);
    let rows = rows(&sandbox, &[ID, "--mean-over", "seed"]);
    assert_eq!(rows[1]["metrics"]["loss"], json!({ "mean": 3.0, "std": 7_f64.sqrt(), "n": 3 }));
    assert_eq!(results(&sandbox, &[ID, "--mean-over", "seed", "--best"]).success().stdout, "lr = 2\n");
    results(&sandbox, &[ID, "--mean-over", "seed"]).says("the best mean is of only 2 of its 3 runs");
}

#[test]
fn a_mean_has_the_digits_of_its_deviation_and_a_tie_is_named() {
    let lines = ["echo loss=99.996", "echo loss=99.998"].repeat(2);
    let overrides = "overrides = [{ set.lr = 1 }, { set.lr = 2, derived.folder = 'run.id' }]";
    let sandbox = printing(&lines, &format!("{LOSS}grid.seed = [0, 1]\n{overrides}"));
    sandbox.apply_and_wait().success();
    let table = results(&sandbox, &[ID, "--mean-over", "seed"]).success().stdout;
    assert_eq!(table.matches("99.997 ± 0.0014  2").count(), 2, "{table}");
    results(&sandbox, &[ID, "--best"]).success().says("it ties with 1 other\n");
}

#[test]
fn a_file_has_each_runs_newest_attempt_and_marks_the_rest() {
    let sandbox = scripted(r#"echo "loss=$L${1#*=}""#, &format!("{LOSS}env.L = 1\ngrid.x = [0, 1, 9]"));
    assert_eq!(column(&rows(&sandbox, &["sweep.toml"]), "state"), json!(["new", "new", "new"]));
    sandbox.apply_and_wait().success();
    sandbox.define(&format!("{LOSS}env.L = 2\ngrid.x = [3, 2, 1, 0]"));
    let again = ["apply", "sweep.toml", "--launch-id", "again", "--wait", "--rerun", "stale", "--only", "x in [1, 2]"];
    sandbox.sweep(&again).success();
    let table = "\
RUN    x  loss↓  LAUNCH       STATE
t-003  0  10     brave-otter  succeeded, stale
t-002  1  21     again        succeeded
t-001  2  22     again        succeeded
t-000  3   -     -            new
";
    let output = results(&sandbox, &["sweep.toml"]).success().says("no longer has 1 run").says("1 stale run");
    assert_eq!(output.stdout, table);
    assert_eq!(metric(&rows(&sandbox, &[ID]), "loss"), json!([10.0, 11.0, 19.0]));

    // There is no cluster here, and what ran on this machine does not stand in for it.
    let elsewhere = results(&sandbox, &["sweep.toml", "--target", "kubernetes", "--set", "image=a", "-o", "json"]);
    assert_eq!(
        metric(&elsewhere.success().says("add `--target local`").json(), "loss"),
        json!([null, null, null, null])
    );
}

#[test]
fn a_metric_added_later_is_read_from_the_log_of_the_attempt_that_counts() {
    let script = r#"[ $SWEEP_ATTEMPT = 3 ] || { echo acc=99 early=1; exit 1; }
        printf 'step=10 acc=5\nstep=20 acc=3\nThe score is \033[1m0.25\033[0m.\n'"#;
    let sandbox = scripted(script, "retries = 1");
    sandbox.apply_and_wait().exits(3);
    assert_eq!(metric(&rows(&sandbox, &[ID, "--set", "metrics.acc=max"]), "acc"), json!([99.0]));
    sandbox.sweep(&["retry", ID, "--wait"]).success();
    results(&sandbox, &[ID]).success().says("names no metric");
    let metrics = r"[metrics]
        acc = { goal = 'max', reduce = 'best' }
        early = 'max'
        score = { goal = 'max', pattern = 'score is (\S+)' }";
    sandbox.define(metrics);
    let row = &rows(&sandbox, &["sweep.toml", "--series"])[0];
    assert_eq!(row["metrics"], json!({ "acc": 5.0, "early": null, "score": 0.25 }));
    assert_eq!(row["series"]["acc"], json!({ "axis": "step", "steps": [10.0, 20.0], "values": [5.0, 3.0] }));
}

#[test]
fn results_stay_after_delete_and_the_file_need_not() {
    let lines = ["echo loss=3; echo loss=2; echo score 8", "echo loss=1; await never"];
    let rest = format!("{LOSS}metrics.score = {{ goal = 'max', pattern = 'score (.+)' }}\ngrid.x = ['a', 'b']");
    let sandbox = printing(&lines, &rest);
    sandbox.start().await_states(ID, json!(["succeeded", "running"]));
    eventually("both have printed", || sandbox.logs_of(&["1"]) == "loss=1\n");
    sandbox.sweep(&["delete", ID]).success();
    std::fs::remove_file(sandbox.path("sweep.toml")).unwrap();
    assert!(!sandbox.has(&format!("../state/local/{ID}")));

    let kept = rows(&sandbox, &[ID, "--series"]);
    assert_eq!(column(&kept, "state"), json!(["succeeded", "cancelled"]));
    assert_eq!(column(&kept, "config"), json!([{ "x": "a" }, { "x": "b" }]));
    assert_eq!(column(&kept, "metrics"), json!([{ "loss": 2.0, "score": 8.0 }, { "loss": 1.0, "score": null }]));
    assert_eq!(kept[0]["series"]["loss"]["values"], json!([3.0, 2.0]));
    let late = rows(&sandbox, &[ID, "--set", "metrics.acc=max"]);
    assert_eq!(late[0]["reason"], "the log with its `acc` is gone");
}

#[test]
fn a_running_run_shows_its_latest_value_and_then_its_last() {
    let sandbox = scripted("echo loss=2; await go; echo loss=1", LOSS);
    sandbox.start();
    eventually("it shows", || metric(&rows(&sandbox, &[ID]), "loss") == json!([2.0]));
    assert_contains(&results(&sandbox, &[ID]).success().says("1 run under way").stdout, "running");
    sandbox.write("go", "").sweep(&["wait", ID]).success().says("`sweep results brave-otter`");
    assert_eq!(rows(&sandbox, &[ID, "--series"])[0]["series"]["loss"]["values"], json!([2.0, 1.0]));
}

#[test]
fn the_best_config_is_the_next_sweeps_base_with_its_types() {
    let base = r#"[base]
        one = 1.0
        big = 9007199254740993
        words = ["1", "true", "no", "2020-01-01", "1e3", "", "a\n\"b\" {{ c }} é\u007F"]
        model = { layers = [{ width = 1 }, { width = 2.0 }], empty = {}, "odd key" = true }
        "where" = -0.0"#;
    let rest = format!("{LOSS}args = 'json'\ngrid.lr = [0.1, 1e-5]\nderived.folder = 'run.id'\n{base}");
    let sandbox = printing(&["echo loss=2", "echo loss=1"], &rest);
    sandbox.apply_and_wait().success();
    let mut winner = sandbox.configs(&[])[1].clone();
    winner.as_object_mut().unwrap().shift_remove("folder").unwrap();
    let as_base = |language: &str, flags: &[&str]| {
        let best = results(&sandbox, &[&[ID, "--best"], flags].concat()).success().stdout;
        let next = Sandbox::with(&format!("target = 'local'\ncommand = 'a'\nargs = 'json'\nbase = 'best.{language}'"));
        next.write(&format!("best.{language}"), best).configs(&[])[0].clone()
    };
    assert_eq!(as_base("toml", &[]), winner);
    assert_eq!(as_base("yaml", &["-o", "yaml"]), winner);
    assert_eq!(as_base("json", &["-o", "json"]), winner);
}

#[test]
fn a_config_that_a_format_cannot_hold_is_refused_and_yaml_holds_it() {
    let sandbox = scripted("echo loss=1", &format!("{LOSS}args = 'yaml'\nbase.limit = inf\nderived.clip = 'none'"));
    sandbox.apply_and_wait().success();
    results(&sandbox, &[ID, "--best"]).exits(1).says("a null, which TOML lacks").says("-o yaml");
    results(&sandbox, &[ID, "--best", "-o", "json"]).exits(1).says("which JSON lacks");
    let best = results(&sandbox, &[ID, "--best", "-o", "yaml"]).success().stdout;
    let id = sandbox.plan(&[])["runs"][0]["id"].clone();
    assert_eq!(
        sandbox.write("best.yaml", best).define("args = 'yaml'\nbase = 'best.yaml'").plan(&[])["runs"][0]["id"],
        id
    );
}

#[test]
fn text_stays_text_in_markdown_and_on_the_terminal() {
    let sandbox = scripted("echo loss=1", &format!(r#"{LOSS}grid.a_b = ["|<b>*_x_", "\u001B[2J"]"#));
    sandbox.apply_and_wait().success();
    let markdown = r"| RUN | a_b | loss↓ | STATE |
|---|---|--:|---|
| t-000 | \|\<b\>\*\_x\_ | 1 | succeeded |
| t-001 | \\u{1b}\[2J | 1 | succeeded |
";
    assert_eq!(results(&sandbox, &[ID, "-o", "markdown"]).success().stdout, markdown);
    assert_contains(&results(&sandbox, &[ID]).success().stdout, r"\u{1b}[2J");
}

#[test]
fn applying_the_shipped_sweep_ends_with_the_ranked_table() {
    let sandbox = Sandbox::new();
    for file in ["sweeps/lr.toml", "sweeps/train.py"] {
        sandbox.write(file, std::fs::read(format!("{REPOSITORY}/{file}")).unwrap());
    }
    let apply =
        ["apply", "sweeps/lr.toml", "--target", "local", "--launch-id", ID, "--set", "base.steps=200", "--follow"];
    let output = sandbox.sweep(&apply).success();
    assert_eq!(output.stdout, format!("{ID}\n"));
    let table = results(&sandbox, &[ID]).success().stdout;
    assert!(table.lines().count() == 9 && output.stderr.ends_with(&table), "{}", output.stderr);
    let best = &rows(&sandbox, &[ID, "--series"])[0];
    assert_eq!(best["config"]["optim"]["lr"], 0.1);
    assert_eq!(best["series"]["loss"]["steps"].as_array().unwrap().len(), 10);
}
