//! The file that `sweep report` writes. `tests/browser` looks at what it shows.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_contains, column};

const SWEEP: &str = "command = 'echo loss={{ x }}'\ntarget = 'local'\nmetrics.loss = 'min'\ngrid.x = [3, 1, 2]\n";

fn data(page: &str) -> Value {
    let (_, rest) = page.split_once(r#"id="data">"#).unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

#[test]
fn it_is_one_small_file_with_plotly_and_without_mathjax() {
    let sandbox = Sandbox::with(SWEEP);
    sandbox.sweep(&["report", "sweep.toml"]).success().says("wrote report.html: 3 runs");
    let page = sandbox.read("report.html");
    assert_contains(&page, "* plotly.js v");
    assert_eq!(page.matches("<script").count(), 3);
    assert!(page.len() < 5_000_000, "{}", page.len());
    // The two may have been made in different minutes.
    let undated = |page: &str| page.replace(data(page)["facts"].to_string().as_str(), "");
    assert!(undated(&sandbox.sweep(&["report", "sweep.toml", "--out", "-"]).success().stdout) == undated(&page));
}

#[test]
fn means_are_over_the_keys_that_the_file_names_or_else_over_seeds() {
    let seeds = |keys: &str| {
        let sandbox = Sandbox::with(&format!("{SWEEP}{keys}"));
        data(&sandbox.sweep(&["report", "sweep.toml", "--out", "-"]).success().stdout)["seeds"].clone()
    };
    let guessed = seeds("grid.data.Seed = [0, 1]\nderived.tag = 'data.Seed + 1'");
    assert_eq!(guessed["over"], json!(["data.Seed"]));
    assert_eq!(guessed["averaged"], json!(["data.Seed", "tag"]));
    assert_eq!(guessed["configs"], json!([[0, 1], [2, 3], [4, 5]]));
    assert_eq!(seeds("grid.seed = [0, 1]\ngrid.fold = [0, 1]\nmean_over = ['fold']")["over"], json!(["fold"]));
    // No two runs differ in this seed alone, so there is nothing to average.
    assert_eq!(seeds("derived.seed = 'x + 1'"), Value::Null);
}

#[test]
fn it_covers_runs_that_the_file_no_longer_makes_and_says_so() {
    let sandbox = Sandbox::with(&format!("{SWEEP}grid.seed = [0, 1]"));
    sandbox.sweep(&["apply", "sweep.toml", "--launch-id", "first", "--wait"]).success();
    sandbox.write("sweep.toml", sandbox.read("sweep.toml").replace("[3, 1, 2]", "[4]"));
    sandbox.sweep(&["apply", "sweep.toml", "--launch-id", "second", "--wait"]).success();
    for (subject, covers) in
        [(["sweep.toml", "--all"], "every run that the sweep ever had"), (["first", "second"], "several launches")]
    {
        let report = data(&sandbox.sweep(&["report", subject[0], subject[1], "--out", "-"]).success().stdout);
        assert_eq!(report["facts"][0], json!(["covers", covers]));
        assert_eq!(column(&report["metrics"][0]["means"], "mean"), json!([4.0, 3.0, 1.0, 2.0]));
    }
}

#[test]
fn advice_on_a_range_waits_until_its_values_were_compared() {
    let command = "command = ['sh', '-c', 'echo loss={{ x }}; test {{ x }} = 0.5']";
    let sandbox = Sandbox::with(&format!("{command}\ntarget = 'local'\nmetrics.loss = 'min'\ngrid.x = [0.5, 2, 3]"));
    sandbox.sweep(&["apply", "sweep.toml", "--wait"]).exits(3);
    let results = sandbox.sweep(&["results", "sweep.toml"]).success();
    assert!(results.stdout.contains("succeeded") && !results.stderr.contains("edge"), "{}", results.stderr);
    let report = data(&sandbox.sweep(&["report", "sweep.toml", "--out", "-"]).success().stdout);
    assert_eq!(report["metrics"][0]["remarks"], json!([]));
}

#[test]
fn stale_runs_and_those_never_launched_are_marked() {
    let sandbox = Sandbox::with(SWEEP);
    sandbox.sweep(&["apply", "sweep.toml", "--only", "x != 1", "--wait"]).success();
    let report = data(&sandbox.sweep(&["report", "sweep.toml", "--set", "env.A=b", "--out", "-"]).success().stdout);
    assert_eq!(column(&report["runs"], "state"), json!(["succeeded", "new", "succeeded"]));
    assert_eq!(column(&report["runs"], "stale"), json!([true, null, true]));
    assert_eq!(report["metrics"][0]["values"], json!([3.0, null, 2.0]));
    assert_eq!(report["metrics"][0]["ranking"], json!([2, 0, 1]));
    assert_contains(&report["metrics"][0]["remarks"].to_string(), "2 stale runs");
}

#[test]
fn a_failure_leaves_the_file_that_was_there() {
    let sandbox = Sandbox::with(SWEEP);
    sandbox.write("report.html", "earlier");
    sandbox.sweep(&["report", "sweep.toml", "--set", "grid.x=range("]).exits(1);
    // A limit on the size of files stands in for a full disk.
    let limited = format!("trap '' XFSZ; ulimit -f 1000; exec '{}' report sweep.toml", env!("CARGO_BIN_EXE_sweep"));
    sandbox.finish(sandbox.program("sh").args(["-c", &limited]).spawn().unwrap()).exits(1).says("cannot write");
    assert_eq!(sandbox.read("report.html"), "earlier");
    assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 2);

    sandbox.sweep(&["report", "sweep.toml", "--out", "./sweep.toml"]).exits(1).says("is the sweep file itself");
    assert_eq!(sandbox.read("sweep.toml"), SWEEP);
}

#[test]
fn a_link_is_written_through_and_permissions_are_kept() {
    let sandbox = Sandbox::with(SWEEP);
    sandbox.write("site/index.html", "earlier");
    fs::set_permissions(sandbox.path("site/index.html"), Permissions::from_mode(0o640)).unwrap();
    symlink("site/index.html", sandbox.path("report.html")).unwrap();
    sandbox.sweep(&["report", "sweep.toml"]).success();
    assert!(sandbox.path("report.html").is_symlink() && sandbox.read("site/index.html").starts_with("<!doctype"));
    assert_eq!(fs::metadata(sandbox.path("site/index.html")).unwrap().permissions().mode() & 0o777, 0o640);
}
