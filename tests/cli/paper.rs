//! `sweep results` as a table for a paper.

use serde_json::json;

use crate::scripted::{ID, scripted};
use crate::support::{Sandbox, assert_contains, column};

const SETTINGS: &str = "node_fraction = 0.05\nargs = 'none'\nmetrics.loss = 'min'\ngrid.seed = [0, 1]\n\
                        env.LOSS = '{{ lr * (10 if model == \"a_%\" else 1) + seed * 0.5 }}'";

fn finished(rest: &str) -> Sandbox {
    let sandbox =
        scripted("echo loss=$LOSS", &format!("{SETTINGS}\ngrid.model = ['a_%', '[b]']\ngrid.lr = [1, 1.25]\n{rest}"));
    sandbox.apply_and_wait().success();
    sandbox
}

fn results(sandbox: &Sandbox, flags: &[&str]) -> String {
    sandbox.sweep(&[&["results", ID], flags].concat()).success().stdout
}

#[test]
fn rows_and_columns_can_be_chosen() {
    let sandbox = finished("");
    assert_eq!(
        results(&sandbox, &["--best-per=model", "--columns=model,loss"]),
        "model  loss↓\n[b]     1\na_%    10\n"
    );
    let kept = results(
        &sandbox,
        &["--where", "loss > 1.3 and loss < 11 and state == 'succeeded'", "--columns=loss", "-o", "csv"],
    );
    assert_eq!(kept, "loss\n1.5\n1.75\n10.0\n10.5\n");
    let pivot = results(&sandbox, &["--mean-over=seed", "--pivot=model,lr", "-o", "latex"]);
    let rows = "model & lr=1 & lr=1.25 \\\\\n\\hline\n{[}b] & 1.25 $\\pm$ 0.35 & 1.50 $\\pm$ 0.35 \\\\\n\
                a\\_\\% & 10.25 $\\pm$ 0.35 & 12.75 $\\pm$ 0.35 \\\\\n";
    assert_contains(&pivot, rows);
    sandbox.sweep(&["results", ID, "--pivot=model,lr"]).success().says("each cell has the best");
    sandbox.sweep(&["results", ID, "--pivot=model"]).exits(2);
    sandbox.sweep(&["results", ID, "--where=los < 1"]).exits(1).says("los");
}

#[test]
fn a_run_without_a_number_meets_no_condition_on_it() {
    let sandbox = scripted(
        "case $i in 0) echo acc=0.95 ;; 1) echo acc=nan ;; 2) exit 1 ;; esac",
        "grid.x = [0, 1, 2]\nmetrics.acc = 'max'",
    );
    sandbox.apply_and_wait().exits(3);
    let kept = |condition: &str| results(&sandbox, &["--where", condition, "--columns=x", "-o", "csv"]);
    assert_eq!(
        [kept("acc > 0.9"), kept("acc < 1"), kept("acc > 0.9 or state == 'failed'")],
        ["x\n0\n", "x\n0\n", "x\n0\n2\n"]
    );
}

#[test]
fn the_sweeps_own_mean_over_is_the_default_and_a_lead_within_the_noise_is_named() {
    let sandbox = finished("mean_over = ['seed']");
    let means = sandbox.sweep(&["results", ID, "-o", "json"]).success().says("lead of 0.25 is within the seeds' noise");
    assert_eq!(column(&means.json(), "runs"), json!([2, 2, 2, 2]));
    sandbox.sweep(&["results", ID, "--each-run"]).success().says("`--mean-over seed` shows the means");
    let clear = sandbox.sweep(&["results", ID, "--where=lr == 1"]).success();
    assert!(!clear.stderr.contains("noise"), "{clear:?}");
}

#[test]
fn launches_are_ranked_together_and_all_has_the_runs_that_the_file_has_dropped() {
    let sandbox = scripted("echo loss=${2#--x=}", "metrics.loss = 'min'\nbase.k.w = 1\ngrid.x = [1, 3]");
    sandbox.apply_and_wait().success();
    sandbox
        .define("metrics.loss = 'min'\nbase.k.w = 2\ngrid.x = [2]")
        .sweep(&["apply", "sweep.toml", "--launch-id=b", "--wait"])
        .success();
    let table = |subject: &[&str]| sandbox.sweep(&[&["results"], subject].concat()).success().stdout;
    let expected = "RUN    x  k.w  loss↓  LAUNCH       STATE\nt-000  1  1    1      brave-otter  succeeded\n\
                    t-000  2  2    2      b            succeeded\nt-001  3  1    3      brave-otter  succeeded\n";
    assert_eq!([table(&[ID, "b"]), table(&["sweep.toml", "--all"])], [expected; 2]);
    assert_eq!(table(&["sweep.toml", "--all", "--only=x == 2", "--columns=x"]), "x\n2\n");
}

#[test]
fn a_terminal_is_not_sent_a_values_control_codes() {
    let sandbox = scripted("", r#"grid.x = ["a\u001b[2Jb", "c"]"#);
    sandbox.apply_and_wait().success();
    assert_contains(&results(&sandbox, &["-o", "csv"]), "a\x1b[2Jb");
    for args in [&["results", ID, "-o", "csv"][..], &["apply", "sweep.toml", "--dry-run"]] {
        crate::support::pty::Pty::start(&sandbox, args).expect(r"a\u{1b}[2Jb");
    }
}
