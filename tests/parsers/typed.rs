//! Styles in which the text fixes the type: JSON, YAML, Sacred's literals and farconf.

use serde_json::{Value, json};

use crate::trial::Trial;
use crate::values::{Draws, everything, with};

/// Everything, with NUL, a string too long for an argument, and each awkward string as a key too.
fn for_a_file(is_refused: impl Fn(&str) -> bool + Copy) -> Value {
    let keys = Draws::new().strings(|_| false);
    let odd: Value = keys.iter().map(|key| (key.as_str().unwrap(), json!(1))).collect();
    json!({ "all": everything(is_refused), "keys": odd, "listed": [odd], "nul": "a\0b", "long": "x ".repeat(100_000) })
}

#[test]
#[ignore = "needs SWEEP_TEST_PYTHON"]
fn json_carries_everything() {
    Trial::new("with_file.py json", "args = \"json\"").carries(&for_a_file(|_| false));
}

#[test]
#[ignore = "needs SWEEP_TEST_PYTHON"]
fn pyyaml_gets_everything() {
    Trial::new("with_file.py pyyaml", "args = \"yaml\"").carries(&for_a_file(|_| false));
    Trial::new("with_file.py pyyaml", "args = \"yaml\"").carries(&json!({}));
}

#[test]
#[ignore = "needs SWEEP_TEST_PYTHON"]
fn omegaconf_gets_everything_and_resolves_only_what_is_raw() {
    let settings = "args = { style = \"yaml\", reader = \"omegaconf\", raw = [\"link\"] }";
    let config = for_a_file(|text| text == "???");
    Trial::new("with_file.py omegaconf", settings)
        .base(&with(config.clone(), "link", json!(["${all.scalars.whole.v_1}"])))
        .gives(&[with(config, "link", json!([1]))]);
}

#[test]
#[ignore = "needs SWEEP_TEST_PYTHON"]
fn sacred_gets_all_but_nan() {
    let mut config = everything(|_| false);
    config["scalars"]["undefined"] = json!(0.5);
    Trial::new("with_sacred.py with", "args = { style = \"pairs\", literals = true }").carries(&config);
}

#[test]
#[ignore = "needs SWEEP_TEST_PYTHON"]
fn farconf_words_carry_everything() {
    let config = with(everything(|_| false), "odd", json!({ "a.b": 1, "c=d": 2, "": 3, "e f": 4 }));
    Trial::new("like_farconf.py", "args = \"farconf\"").carries(&config);
}

#[test]
#[ignore = "needs SWEEP_TEST_PYTHON"]
fn farconf_words_replace_and_delete() {
    let base = json!({ "optim": { "name": "sgd", "momentum": 0.9 }, "model": { "a": 1, "b": 2 }, "l": [1, 2] });
    let settings = r#"
        args = { style = "farconf", only_overrides = true }
        grid.optim = [{ name = "adam" }]
        overrides = [{ unset = ["model.a"], set.l.1 = 5 }]
    "#;
    Trial::new("like_farconf.py", settings)
        .base(&base)
        .defaults(&base)
        .gives(&[json!({ "optim": { "name": "adam" }, "model": { "b": 2 }, "l": [1, 5] })]);
}
