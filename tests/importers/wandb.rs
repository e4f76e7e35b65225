use serde_json::json;

use crate::support::{Sandbox, assert_contains};
use crate::{DRAWS, ask, assert_same_laws, assert_same_runs, imported, variable};

/// Gives the number of runs in all.
fn compare_grids(texts: &[String]) -> usize {
    let sandbox = Sandbox::new();
    let files: Vec<String> = (0..texts.len()).map(|number| format!("wandb{number}.yaml")).collect();
    files.iter().zip(texts).for_each(|(file, text)| _ = sandbox.write(file, text));
    let answers =
        ask(&sandbox, "wandb_sweeps", files.iter().map(|file| json!({ "file": file, "most": DRAWS })).collect());
    let compare = |(number, file): (usize, &String)| {
        let ours = imported(&sandbox, &[file], "config");
        assert_same_runs(&ours, answers[number].as_array().unwrap(), &texts[number]);
        ours.len()
    };
    files.iter().enumerate().map(compare).sum()
}

fn compare_draws(text: &str) {
    let sandbox = Sandbox::new();
    sandbox.write("wandb.yaml", format!("run_cap: {DRAWS}\n{text}"));
    let theirs = ask(&sandbox, "wandb_runs", json!({ "file": "wandb.yaml", "most": DRAWS }));
    // A search plans only its first runs, so its space is drawn from without it.
    assert!(!imported(&sandbox, &["wandb.yaml"], "config").is_empty());
    assert_same_laws(sandbox.configs(&["--set=sampler=random"]).as_array().unwrap(), &theirs);
}

fn outside_file(name: &str) -> String {
    std::fs::read_to_string(format!("{}/wandb/{name}", variable("SWEEP_TEST_DATA"))).unwrap()
}

#[test]
#[ignore = "needs W&B's sweeps package"]
fn grids_have_wandbs_runs_in_its_order() {
    let grids = [
        "{z: {values: [1, 2]}, a: {values: [x, y]}, B: {values: [true, false]}, k: {value: [1, {a: b}]}}",
        "{a: {values: [1, 2, 1.0, '1', 2]}, n: {values: [null, None, 0.5]}, c: {value: null}}",
        "{i: {min: -1, max: 2}, j: {distribution: int_uniform, min: 3, max: 4}}",
        "{i: {distribution: q_uniform, min: 3, max: 15, q: 4}, d: {distribution: q_uniform, min: 1, max: 3}}",
        "{f: {distribution: q_uniform, min: 0.1, max: 0.4, q: 0.1}, g: {distribution: q_uniform, min: 0, max: 1, q: 0.3}}",
        "{o: {parameters: {z: {values: [1, 2]}, m: {parameters: {b: {values: [3, 4]}, c: {value: 5}}}}}, o-: {values: [6, 7]}}",
        "{t: {values: [{a: 1}, {a: 2, b: [3]}]}, l: {distribution: categorical, values: [[1, 2], []]}}",
    ];
    compare_grids(&grids.map(|parameters| format!("program: train.py\nmethod: grid\nparameters: {parameters}")));
}

#[test]
#[ignore = "needs W&B's sweeps package"]
fn every_distribution_draws_as_wandbs_does() {
    compare_draws(
        "program: train.py
method: random
parameters:
  constant: {value: 3}
  even: {values: [a, b, b, null]}
  weighted: {values: [a, 2, null], probabilities: [0.7, 0.2, 0.1]}
  inferred_int: {min: 1, max: 4}
  inferred_float: {min: 1.0, max: 4.0}
  uniform: {distribution: uniform, min: -1, max: 4}
  q_int: {distribution: q_uniform, min: 8, max: 32, q: 8}
  q_float: {distribution: q_uniform, min: 0.1, max: 0.5, q: 0.1}
  q_default: {distribution: q_uniform, min: 1, max: 4}
  q_unaligned: {distribution: q_uniform, min: 7, max: 25, q: 8}
  log: {distribution: log_uniform, min: -7, max: -2}
  log_values: {distribution: log_uniform_values, min: 0.0001, max: 0.1}
  inverse: {distribution: inv_log_uniform, min: 1, max: 3}
  inverse_values: {distribution: inv_log_uniform_values, min: 0.01, max: 10}
  q_log: {distribution: q_log_uniform, min: 2, max: 5, q: 2}
  q_log_values: {distribution: q_log_uniform_values, min: 16, max: 256, q: 16}
  normal: {distribution: normal}
  shifted: {distribution: normal, mu: 5, sigma: 0.5}
  q_normal: {distribution: q_normal, mu: 10, sigma: 4, q: 3}
  log_normal: {distribution: log_normal, mu: -2, sigma: 0.5}
  q_log_normal: {distribution: q_log_normal, mu: 2, q: 0.5}
",
    );
}

#[test]
#[ignore = "needs W&B's sweeps package"]
fn pruning_starts_where_wandbs_does() {
    let hyperbands = json!([
        { "type": "hyperband", "min_iter": 3 },
        { "type": "hyperband", "max_iter": 27, "s": 2 },
        { "type": "hyperband", "max_iter": 50, "s": 3, "eta": 2 },
        { "type": "hyperband", "max_iter": 20, "s": 9, "eta": 2.5 },
        { "type": "hyperband", "max_iter": 40, "s": 1, "min_iter": 2 },
    ]);
    let sandbox = Sandbox::new();
    let theirs = ask(&sandbox, "wandb_first_checks", hyperbands.clone());
    for (hyperband, first) in hyperbands.as_array().unwrap().iter().zip(theirs) {
        let rest = "method: grid\nmetric: {name: loss}\nparameters: {a: {values: [1, 2]}}";
        imported(
            sandbox.write("wandb.yaml", format!("{rest}\nearly_terminate: {hyperband}")),
            &["wandb.yaml"],
            "config",
        );
        assert_contains(&sandbox.read("sweep.toml"), &format!("\nafter = {first}\n"));
    }
}

#[test]
#[ignore = "needs W&B's sweeps package and SWEEP_TEST_DATA"]
fn outside_data_nested_grid() {
    assert_eq!(compare_grids(&[outside_file("grid-nested.yaml")]), 8);
}

#[test]
#[ignore = "needs W&B's sweeps package and SWEEP_TEST_DATA"]
fn outside_data_bayesian_search() {
    compare_draws(&outside_file("bayes-distributions.yaml"));
}
