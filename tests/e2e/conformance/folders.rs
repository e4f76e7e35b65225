//! What every target must do so that `output` alone is enough for results and logs.

use serde_json::json;

use super::Site;
use super::scenarios::define;
use crate::scripted::ID;
use crate::support::{column, eventually};

pub fn a_colleague_gets_the_table_and_the_logs_from_output_alone(site: &dyn Site, target: &str) {
    let sandbox = site.sandbox();
    let Some((output, on_this_machine)) = site.output() else {
        define(sandbox, "true", "");
        sandbox.sweep(&["results", "sweep.toml", "--folders"]).success().says("has no `output`");
        return;
    };
    let script = "echo step=1 loss=9; echo step=2 loss=$i; [ $i = 0 ]";
    define(sandbox, script, &format!("node_fraction = 0.5\nmetrics.loss = 'min'\ngrid.x = [0, 1]\n{output}"));
    sandbox.apply_and_wait().exits(3);
    sandbox.sweep(&["delete", ID]).success();
    eventually("nothing is left", || site.belongings().is_empty());
    std::fs::remove_dir_all(sandbox.path("../state")).unwrap();

    // Vertex AI reads no folders, so there they would be copied to this machine.
    let subject = if target == "vertex" { on_this_machine.to_str().unwrap() } else { "sweep.toml" };
    let results = || sandbox.sweep(&["results", subject, "-o", "json", "--series"]).success();
    let first = results();
    assert_eq!(column(&first.json(), "state"), json!(["succeeded", "failed"]));
    assert_eq!(first.json()[0]["series"]["loss"], json!({ "axis": "step", "steps": [1.0, 2.0], "values": [9.0, 0.0] }));
    if target == "vertex" {
        return;
    }
    assert_eq!(first.stderr.contains("reading the run folders"), target != "local", "{}", first.stderr);
    let second = results();
    assert_eq!((second.json(), second.stderr.contains("run folders")), (first.json(), false));
    assert_eq!(sandbox.logs_of(&["1"]), "step=1 loss=9\nstep=2 loss=1\n");
    eventually("what read the folders is gone", || site.belongings().is_empty());
}
