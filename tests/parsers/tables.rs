//! `sweep results -o csv`, read by pandas.

use serde_json::json;

use crate::support::Sandbox;
use crate::trial::python;

const READ: &str = r#"
import json, pandas
table = pandas.read_csv("results.csv").sort_values("name")
print(json.dumps({name: [repr(cell) if table[name].dtype.kind == "f" else cell for cell in table[name].tolist()]
                  for name in ["config.x", "config.name", "config.n", "metrics.loss", "stale"]}))
"#;

#[test]
#[ignore = "needs pandas"]
fn numbers_read_back_exactly_and_no_text_is_a_formula() {
    let floats =
        ["0.30000000000000004", "-1.2345678901234568e-05", "5e-324", "1.7976931348623157e+308", "-inf", "nan", "1.0"];
    let texts = ["=1+1", "+1", "-x", "@SUM(A1)", " =1", "\t1", "a,\"b\"\nc"];
    let sandbox = Sandbox::with(&format!(
        "target = 'local'\ncommand = ['echo', 'loss={{{{ config.x }}}}']\nargs = 'none'\nnode_fraction = 0.1\n\
         metrics.loss = 'min'\n[zip]\nx = [{}]\nname = {}\nn = [9007199254740993, -1, 0, 1, 2, 3, 4]",
        floats.join(", "),
        json!(texts)
    ));
    sandbox.sweep(&["apply", "sweep.toml", "--wait"]).success();
    sandbox.write("results.csv", sandbox.sweep(&["results", "last", "-o", "csv"]).success().stdout);
    let read = sandbox.finish(sandbox.program(&python()).args(["-c", READ]).spawn().unwrap()).success().json();
    let expected = json!({
        "config.x": floats,
        "config.name": ["'=1+1", "'+1", "'-x", "'@SUM(A1)", "' =1", "'\t1", "a,\"b\"\nc"],
        "config.n": [9_007_199_254_740_993_i64, -1, 0, 1, 2, 3, 4],
        "metrics.loss": floats,
        "stale": vec![false; 7],
    });
    assert_eq!(read, expected);
}
