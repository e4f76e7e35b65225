//! Parsers in which the program declares each type: argparse, click, absl, ml_collections and tyro.

use serde_json::{Value, json};

use crate::trial::Trial;
use crate::values::{float, lists, scalars, trees, with};

fn dashed(text: &str) -> bool {
    text.starts_with('-') && !["-", "-1"].contains(&text)
}

/// A trial in which the program declares its options to suit `options`.
fn declared(program: &str, style: &str, options: &[(&str, &str)]) -> Trial {
    let lines = options.iter().map(|(name, value)| match *name {
        "dashes" => "args.dashes = true\nenv.DASHES = 1\n".to_owned(),
        _ => format!("args.{name} = \"{value}\"\nenv.{} = \"{value}\"\n", name.to_uppercase()),
    });
    Trial::new(program, &format!("args.style = \"{style}\"\n{}", lines.collect::<String>()))
}

fn argparse(options: &[(&str, &str)], config: &Value) {
    declared("with_argparse.py", "flags", options).carries(config);
}

#[test]
#[ignore = "needs SWEEP_TEST_PYTHON"]
fn argparse_gets_scalars_with_every_form_of_boolean() {
    for form in ["lower", "python", "flag", "no-flag"] {
        argparse(&[("bool", form)], &scalars(|text| text == "--"));
    }
    argparse(&[("bool", "no-flag"), ("dashes", "")], &scalars(|text| text == "--"));
    argparse(&[("separator", " ")], &with(scalars(dashed), "down", json!(-1e-7)));
}

#[test]
#[ignore = "needs SWEEP_TEST_PYTHON"]
fn argparse_gets_every_form_of_list() {
    let more = |lists| with(with(lists, "empty", json!([])), "switches", json!([true, false]));
    argparse(&[("list", "words")], &more(lists(dashed)));
    argparse(&[("list", "repeat")], &lists(|text| text == "--"));
    argparse(&[("list", "comma")], &more(lists(|text| text.is_empty() || text.contains(','))));
    argparse(&[("list", "json")], &with(trees(|_| false), "undefined", json!([float("nan")])));
    argparse(&[("list", "python")], &trees(|_| false));
}

#[test]
#[ignore = "needs SWEEP_TEST_PYTHON"]
fn argparse_keeps_its_default_for_a_null_that_is_left_out() {
    declared("with_argparse.py", "flags", &[("null", "omit")])
        .base(&json!({ "a": null, "b": 2 }))
        .defaults(&json!({ "a": 0, "b": 0 }))
        .gives(&[json!({ "a": 0, "b": 2 })]);
}

#[test]
#[ignore = "needs SWEEP_TEST_PYTHON"]
fn click_gets_scalars_and_repeated_options() {
    let config = with(scalars(|text| text == "--"), "lists", lists(|text| text == "--"));
    for form in ["lower", "no-flag"] {
        declared("with_click.py", "flags", &[("bool", form), ("list", "repeat")]).carries(&config);
    }
}

#[test]
#[ignore = "needs SWEEP_TEST_PYTHON"]
fn absl_gets_scalars_rows_and_repeated_flags() {
    let texts = lists(|text| text.trim() != text)["texts"].take();
    let rows = json!({ "texts": texts, "empty": [], "blank": [""] });
    declared("with_absl.py", "absl", &[]).carries(&with(scalars(|_| false), "rows", rows));
    declared("with_absl.py", "absl", &[("bool", "no-flag"), ("list", "repeat")]).carries(&with(
        scalars(|_| false),
        "lists",
        lists(|_| false),
    ));
}

#[test]
#[ignore = "needs SWEEP_TEST_PYTHON"]
fn ml_collections_gets_scalars_and_tuples() {
    let config = with(with(scalars(|_| false), "lists", lists(|_| false)), "trees", trees(|_| false));
    for form in ["lower", "no-flag"] {
        declared("with_ml_collections.py", "absl", &[("prefix", "config."), ("bool", form)]).carries(&config);
    }
}

#[test]
#[ignore = "needs SWEEP_TEST_PYTHON"]
fn ml_collections_gets_list_fields_by_item() {
    let config = json!({ "sizes": [1, -2], "layers": [{ "w": 0.5, "name": "a,b" }, { "w": 1e-5, "name": "" }] });
    declared("with_ml_collections.py", "absl", &[("prefix", "config."), ("list", "items")])
        .base(&config)
        .defaults(&json!({ "sizes": [0, 0], "layers": [{ "w": 0.0, "name": "x" }, { "w": 0.0, "name": "x" }] }))
        .gives(&[config]);
}

#[test]
#[ignore = "needs SWEEP_TEST_PYTHON"]
fn tyro_gets_scalars_lists_and_none() {
    let words =
        with(with(lists(|text| dashed(text) || text == "None"), "empty", json!([])), "switches", json!([true, false]));
    let config = with(with(scalars(|text| text == "None"), "lists", words), "maybe", json!(null));
    declared("with_tyro.py", "tyro", &[]).carries(&config);
    declared("with_tyro.py", "tyro", &[("bool", "python")]).carries(&with(config, "maybe_on", json!(false)));
    declared("with_tyro.py", "tyro", &[("list", "python")]).carries(&lists(|_| false));
}

#[test]
#[ignore = "needs SWEEP_TEST_PYTHON"]
fn tyro_changes_one_dataclass_of_a_list() {
    let config = |width| json!({ "layers": [{ "width": 1 }, { "width": width }] });
    Trial::new("with_tyro.py", "args = { style = \"tyro\", only_overrides = true }\ngrid.layers.1.width = [5]")
        .base(&config(2))
        .defaults(&config(2))
        .gives(&[config(5)]);
}
