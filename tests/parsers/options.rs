//! `only_overrides`, `omit`, `rename` and `raw`, through each parser.

use serde_json::{Value, json};

use crate::trial::Trial;

/// `raw` is the text `7`, which the program takes as the number.
fn check(program: &str, style: &str, has_defaults: bool) {
    let settings = format!(
        r#"
        args = {{ {style}, only_overrides = true, omit = ["note*"], rename = {{ old.name = "optim.name" }}, raw = ["count"] }}
        grid = {{ optim.lr = [1e-5], notes = ["hidden"], old.name = ["a, b"] }}
        derived.count = "'7'"
        "#
    );
    let own = json!({ "kept": "own", "notes": "own", "count": 0, "optim": { "lr": 0.5, "name": "own" } });
    let mut expected: Value = if has_defaults { own.clone() } else { json!({}) };
    expected["count"] = json!(7);
    expected["optim"] = json!({ "lr": 1e-5, "name": "a, b" });
    Trial::new(program, &settings).base(&json!({ "kept": "from base" })).defaults(&own).gives(&[expected]);
}

#[test]
#[ignore = "needs SWEEP_TEST_PYTHON"]
fn the_common_options_work_in_arguments() {
    check("with_argparse.py", "style = 'flags'", true);
    check("with_click.py", "style = 'flags'", true);
    check("with_absl.py", "style = 'absl'", true);
    check("with_ml_collections.py", "style = 'absl', prefix = 'config.'", true);
    check("with_tyro.py", "style = 'tyro'", true);
    check("with_hydra.py", "style = 'hydra'", true);
    check("with_sacred.py with", "style = 'pairs', literals = true", true);
    check("like_farconf.py", "style = 'farconf'", true);
}

#[test]
#[ignore = "needs SWEEP_TEST_PYTHON"]
fn the_common_options_work_in_files() {
    check("with_file.py json", "style = 'json'", false);
    check("with_file.py pyyaml", "style = 'yaml'", false);
    check("with_file.py omegaconf", "style = 'yaml', reader = 'omegaconf'", false);
}
