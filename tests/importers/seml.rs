use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::{DRAWS, ask, assert_same_laws, imported, same};

/// The configs that Sacred reads from the planned command lines, and those that seml generates.
fn both(blocks: &str) -> (Vec<Value>, Vec<Value>) {
    let sandbox = Sandbox::new();
    sandbox
        .write("train.py", "")
        .write("seml.yaml", format!("seml: {{executable: train.py, output_dir: .}}\n{blocks}"));
    let argvs = imported(&sandbox, &["seml.yaml"], "argv");
    let updates = argvs.iter().map(|argv| json!(argv.as_array().unwrap()[3..])).collect();
    (ask(&sandbox, "sacred_configs", updates), ask(&sandbox, "seml_runs", json!("seml.yaml")))
}

/// Zip groups vary slowest here, so the order may differ.
fn compare(blocks: &str) -> usize {
    let (ours, theirs) = both(blocks);
    assert_eq!(ours.len(), theirs.len());
    for config in &theirs {
        assert!(ours.iter().any(|ours| same(ours, config)), "{config} is not among {ours:#?}");
    }
    ours.len()
}

#[test]
#[ignore = "needs seml"]
fn every_kind_of_axis_has_semls_values() {
    let runs = compare(
        "fixed: {a.b: 1, a: {c: [1, 2]}, empty: {}}
grid:
  ints: {type: range, min: 1, max: 6, step: 3}
  floats: {type: range, min: 0.1, max: 0.4, step: 0.1}
  model:
    even: {type: uniform, min: 0, max: 1, num: 3, zip_id: pair}
  model.log: {type: loguniform, min: 1e-5, max: 1e-2, num: 3, zip_id: pair}
  alone: {type: choice, options: [x, None], zip_id: 7}
  old: {type: parameter_collection, params: {k: {type: choice, options: [{p: 1}, {q: 2}]}}}
",
    );
    assert_eq!(runs, 2 * 4 * 3 * 2 * 2);
}

#[test]
#[ignore = "needs seml"]
fn the_deepest_definition_wins_and_only_leaves_run() {
    let runs = compare(
        "fixed: {epochs: 5, drop: None}
grid:
  lr: {type: choice, options: [0.1, 0.2]}
  w: {type: choice, options: [1, 2], zip_id: z}
  d: {type: choice, options: [3, 4], zip_id: z}
small:
  fixed: {lr: 0.5, d: 9, options: {}}
large:
  grid:
    epochs: {type: choice, options: [10, 20]}
  a:
    fixed: {drop: 0.5}
  b:
    fixed: {data: None}
    grid:
      h: {type: choice, options: [5, 6], zip_id: z}
",
    );
    assert_eq!(runs, 2 + 8 + 8);
}

#[test]
#[ignore = "needs seml"]
fn strings_are_retried_as_python_literals() {
    let texts = r#"1e-5 | -3 | +.5 | 1_000 | 007 | 00 | 0x1F | -0b11 | 1. | 1e | 1.2.3 | None | True | true | Nonesuch
        | 'quoted' | "1" | 'a\nb\d' | r'a\n' | it's | (1, 2) | (1) | (1,) | () | 1,2 | a,b | [1, [None, 'x'],] | [a]
        | [1 | {'k': 1e-3} | {} | 1 + 2 | 2024-01-02 | 5 # five | resnet | b | inf | 1 2 | | é"#;
    let entries = texts.split('|').enumerate().map(|(at, text)| (format!("k{at}"), json!(text.trim())));
    assert_eq!(compare(&format!("fixed: {}", entries.collect::<Value>())), 1);
}

#[test]
#[ignore = "needs seml"]
fn every_distribution_draws_as_semls_does() {
    let (ours, theirs) = both(&format!(
        "grid:
  side: {{type: choice, options: [l, r]}}
random:
  samples: 3
  pick: {{type: choice, options: [a, None, 3]}}
  even: {{type: uniform, min: 0, max: 2}}
child:
  random:
    samples: {}
    log: {{type: loguniform, min: 1e-5, max: 1e-1}}
    whole: {{type: randint, min: 1, max: 4}}
",
        DRAWS / 2
    ));
    assert_same_laws(&ours, &theirs);
}
