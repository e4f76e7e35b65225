//! Hydra: its quoting, its groups, its merging and its output folders.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use crate::trial::Trial;
use crate::values::{everything, with};

/// A sweep whose base is the program's own config.
fn over(config: &Value, settings: &str) -> Trial {
    let settings = format!("args.style = \"hydra\"\nargs.only_overrides = true\n{settings}");
    Trial::new("with_hydra.py", &settings).base(config).defaults(config)
}

#[test]
#[ignore = "needs SWEEP_TEST_PYTHON"]
fn every_value_replaces_a_default_or_is_added() {
    let config =
        with(everything(|text| text == "???"), "odd", json!({ "a-b": 1, "$c": 2, "null": 3, "in": [{ "a.b/c": 4 }] }));
    Trial::new("with_hydra.py", "args = \"hydra\"").carries(&config);
    Trial::new("with_hydra.py", "args = { style = \"hydra\", add = [\"*\"] }").base(&config).gives(&[config]);
}

#[test]
#[ignore = "needs SWEEP_TEST_PYTHON"]
fn a_table_from_an_axis_replaces_what_was_there() {
    let values = [json!({ "name": "adam", "betas": { "a": 1 } }), json!({}), json!([1]), json!(3)];
    let expected =
        values.map(|value| json!({ "optim": value, "l": { "x": 1 }, "items": [{ "b": 2 }], "n": { "y": 2 } }));
    let settings = r#"
        grid.optim = [{ name = "adam", betas.a = 1 }, {}, [1], 3]
        grid.l = [{ x = 1 }]
        grid.items.0 = [{ b = 2 }]
        grid.n.y = [2]
    "#;
    over(&json!({ "optim": { "name": "sgd", "momentum": 0.9 }, "l": [1], "items": [{ "a": 1 }], "n": null }), settings)
        .gives(&expected);
}

#[test]
#[ignore = "needs SWEEP_TEST_PYTHON"]
fn unset_keys_are_deleted() {
    let config = json!({
        "a": 1, "none": null, "missing": "???", "link": "${none}", "table": { "x": 1 }, "t": { "x": 1, "y": 2 },
        "l": [1, 2, 3], "m": [{ "x": 1, "y": 2 }], "anew": { "x": 1 }, "n": [{ "w": 1, "ref": "${t.y}" }],
    });
    let settings = r#"
        [[overrides]]
        unset = ["a", "none", "missing", "link", "table", "table.x", "t.x", "l.1", "m.0.x", "anew"]
        set = { anew.z = 3, n.0.w = 9 }
    "#;
    let expected =
        json!({ "t": { "y": 2 }, "l": [1, 3], "m": [{ "y": 2 }], "anew": { "z": 3 }, "n": [{ "w": 9, "ref": 2 }] });
    over(&config, settings).gives(&[expected]);

    Trial::new("with_hydra.py", "args = \"hydra\"\noverrides = [{ unset = [\"a\", \"t.x\"] }]")
        .base(&json!({ "a": 1, "t": { "x": 1 } }))
        .defaults(&json!({ "a": 1, "t": { "x": 1 } }))
        .gives(&[json!({ "t": {} })]);
}

#[test]
#[ignore = "needs SWEEP_TEST_PYTHON"]
fn groups_are_chosen_beside_their_keys_and_references_resolve() {
    let settings = r#"
        args = { style = "hydra", add = ["*"], raw = ["link"], rename = { db_group = "db", extra_group = "+extra" } }
        grid = { db_group = ["pg"], db.port = [5], extra_group = ["one"], "server/kind" = ["big"], link = ["${db.port}"] }
    "#;
    let config = json!({ "defaults": [{ "db": "my" }, { "server/kind": "small" }, "_self_"] });
    let trial = Trial::new("with_hydra.py", settings).base(&config).defaults(&config);
    for option in ["db/my", "db/pg", "extra/one", "server/kind/small", "server/kind/big"] {
        trial.sandbox.write(&format!("conf/{option}.yaml"), format!("from: {option}"));
    }
    trial.gives(&[json!({
        "db": { "from": "db/pg", "port": 5 },
        "extra": { "from": "extra/one" },
        "server": { "kind": { "from": "server/kind/big" } },
        "link": 5,
    })]);
}

#[test]
#[ignore = "needs SWEEP_TEST_PYTHON"]
fn four_runs_that_start_together_get_four_folders() {
    for output in ["", "output = \"out, 'a' =b\""] {
        let trial = over(&json!({ "seed": 9 }), &format!("grid.seed = [0, 1, 2, 3]\nenv.TOGETHER = 4\n{output}"))
            .gives(&[0, 1, 2, 3].map(|seed| json!({ "seed": seed })));
        let folders: BTreeSet<_> = (0..4).map(|index| trial.sandbox.read(&format!("folder-{index}"))).collect();
        assert_eq!(folders.len(), 4, "{folders:?}");
        assert!(!trial.sandbox.path("outputs").exists());
        for folder in folders.iter().map(Path::new).filter(|_| !output.is_empty()) {
            assert_eq!(folder.parent().unwrap(), trial.sandbox.path("out, 'a' =b"));
            assert!(folder.join(".hydra/overrides.yaml").exists());
        }
    }
}
