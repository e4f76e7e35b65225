//! What every target must do for a sweep that follows another.

use serde_json::json;

use super::Site;
use super::scenarios::define;
use crate::support::{column, eventually};

pub fn a_stage_starts_from_the_checkpoint_of_the_best_run(site: &dyn Site, target: &str) {
    let (sandbox, (output, _)) = (site.sandbox(), site.output().unwrap());
    let common = format!("node_fraction = 0.5\nmetrics.loss = 'min'\n{output}");
    define(sandbox, r#"echo loss=$((9 - i)) | tee "$SWEEP_RUN_DIR/ckpt""#, &format!("grid.x = [0, 1]\n{common}"));
    let second =
        format!("command = 'cat {{{{ parent.dir }}}}/ckpt'\nafter = {{ sweep = 'sweep.toml', top = 1 }}\n{common}");
    sandbox.write("second.toml", second).sweep(&["apply", "second.toml", "--wait"]).success();
    let shown = || {
        let rows = sandbox.sweep(&["results", "second.toml", "-o", "json"]).success().json();
        json!([column(&rows, "metrics"), rows[0]["parent"]["config"], rows[0]["stale"]])
    };
    assert_eq!(shown(), json!([[{ "loss": 8.0 }], { "x": 1 }, false]));

    for launch in sandbox.sweep(&["list", "-o", "json"]).success().json().as_array().unwrap() {
        sandbox.sweep(&["delete", launch["launch_id"].as_str().unwrap()]).success();
    }
    eventually("nothing is left", || site.belongings().is_empty());
    // Vertex AI reads no folders, so there only the ledger knows the parents.
    if target != "vertex" {
        std::fs::remove_dir_all(sandbox.path("../state")).unwrap();
    }
    assert_eq!(shown(), json!([[{ "loss": 8.0 }], { "x": 1 }, false]));
    sandbox.sweep(&["apply", "second.toml"]).success().says("nothing to launch");
}
