//! A base file arrives as the program's own loader reads it.

use serde_json::json;

use crate::support::{REPOSITORY, Sandbox};
use crate::trial::python;

const KEYS: &str = "w: &w {0: 1.0, -1: 5.0, name: x}\nl: [{0.5: a, true: b}]\nq: {'0': 1, 'on': 2}\n";

#[test]
#[ignore = "needs SWEEP_TEST_PYTHON"]
fn each_library_gets_what_it_would_read_itself() {
    let spellings = format!("{KEYS}m: {{<<: *w, 0x10: a, 1_000: b, 1e-3: c, .inf: d}}\nn: {{no: a}}\n");
    let references = "out: /o\nlog: ${out}/logs\ntext: \\${out}\nneeded: ???\n";
    let raw = "raw = ['log', 'text']";
    let json = r#"{"a": [NaN, Infinity, -Infinity, 1e-05, 1.0], "0": null, "r": "${a}"}"#;
    for (library, name, text, args) in [
        ("plain", "b.yaml", format!("{spellings}{references}z: {{~: 1}}"), "style = 'yaml'".to_owned()),
        ("omegaconf", "b.yaml", spellings + references, format!("style = 'yaml', reader = 'omegaconf', {raw}")),
        (
            "hydra",
            "b.yaml",
            format!("w: {{0: 1.0, -1: 5.0}}\nl: [{{0.5: a, true: b}}]\n{references}"),
            format!("style = 'hydra', {raw}"),
        ),
        ("plain", "b.json", json.to_owned(), "style = 'json'".to_owned()),
        ("plain", "b.toml", "a = [nan, -inf, 1e-5]\n[t]\n0 = 1\n'x.y' = 2".to_owned(), "style = 'yaml'".to_owned()),
    ] {
        let program = format!("{REPOSITORY}/tests/parsers/programs/same_as_loader.py");
        let command = json!([python(), "-B", program, library, name]);
        let sandbox = Sandbox::with(&format!("command = {command}\nbase = '{name}'\nargs = {{ {args} }}"));
        sandbox.write("other.yaml", "w: {0: 9.0, -1: 9.0}\nl: []\nout: a\nlog: a\ntext: a\nneeded: ???");
        sandbox.write(name, text).sweep(&["apply", "sweep.toml", "--target", "local", "--wait"]).success();
    }
}
