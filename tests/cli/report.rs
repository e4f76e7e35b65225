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
    assert!(sandbox.sweep(&["report", "sweep.toml", "--out", "-"]).success().stdout == page);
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
