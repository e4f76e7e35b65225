use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::{DRAWS, ask, assert_same_laws, assert_same_runs, imported, python};

const SPACE: &str = "
defaults:
  - override hydra/sweeper: optuna
  - override hydra/sweeper/sampler: random
hydra:
  sweeper:
    search_space:
      even: {type: float, low: -1, high: 4}
      log: {type: float, low: 0.001, high: 0.1, log: true}
      stepped: {type: float, low: 0, high: 0.35, step: 0.1}
      shifted: {type: float, low: 0.25, high: 1.25, step: 0.5}
      whole: {type: int, low: -1, high: 3}
      odd: {type: int, low: 3, high: 10, step: 2}
      log_whole: {type: int, low: 1, high: 6, log: true}
      kind: {type: categorical, choices: [a, 2, true]}
";

const OVERRIDES: [&str; 8] = [
    "a=interval(0,3)",
    "b=int(interval(1,4))",
    "c=tag(log,interval(1e-4,1))",
    "d=tag(log,int(interval(1,8)))",
    "e=range(0,6,2)",
    "f=range(1,9,3)",
    "g=range(0.1,0.5,0.2)",
    "h=x,y,z",
];

#[test]
#[ignore = "needs Hydra's Optuna sweeper"]
fn every_distribution_draws_as_optunas_does() {
    let (sandbox, trials) = (Sandbox::new(), format!("hydra.sweeper.n_trials={DRAWS}"));
    sandbox.write("space.yaml", SPACE);
    let theirs = ask(&sandbox, "optuna_draws", json!({ "file": "space.yaml", "overrides": OVERRIDES, "most": DRAWS }));
    let line = [&["space.yaml", "--", "python", "train.py", "-m", &trials], &OVERRIDES[..]].concat();
    assert_same_laws(&imported(&sandbox, &line, "config"), &theirs);
}

const APP: &str = r#"
import json
import hydra
from omegaconf import OmegaConf

@hydra.main(config_path="configs", config_name="train", version_base=None)
def main(config):
    print(json.dumps(OmegaConf.to_container(config, resolve=True)))
    return config.model.lr

main()
"#;

const SEARCH: &str = "# @package _global_
defaults:
  - override /hydra/sweeper: optuna
  - override /hydra/sweeper/sampler: grid
optimized_metric: score
hydra:
  mode: MULTIRUN
  sweeper:
    direction: maximize
    params:
      model.lr: choice(0.1, 0.2)
      model.act: relu,gelu
";

#[test]
#[ignore = "needs Hydra's Optuna sweeper"]
fn a_real_program_gets_the_trials_of_a_search_in_a_groups_file() {
    let sandbox = Sandbox::new();
    sandbox.write("app.py", APP).write("configs/hparams_search/small.yaml", SEARCH);
    sandbox.write("configs/train.yaml", "defaults: [_self_, hparams_search: null]\nmodel: {lr: 1.0, act: tanh}");
    let configs = |args: &[&str]| -> Vec<Value> {
        python(&sandbox, args).stdout.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    };
    let argvs = imported(&sandbox, &["configs/train.yaml", "--", "python", "app.py", "hparams_search=small"], "argv");
    let run = |argv: &Value| {
        // The planned folder is a container's.
        let words = argv.as_array().unwrap()[1..].iter().map(|word| word.as_str().unwrap());
        configs(&words.filter(|word| !word.starts_with("hydra.run.dir=")).collect::<Vec<_>>())
    };
    let mut ours: Vec<Value> = argvs.iter().flat_map(run).collect();
    let mut theirs = configs(&["app.py", "hparams_search=small"]);
    // Optuna goes through a grid in a random order.
    ours.sort_by_key(Value::to_string);
    theirs.sort_by_key(Value::to_string);
    assert_eq!(ours.len(), 4);
    assert_same_runs(&ours, &theirs, "the composed configs");
}
