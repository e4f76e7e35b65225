//! `sweep import` of W&B's Bayesian searches and early termination, and of Hydra's sweeper plugins.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::import::{import_file, import_in, import_line, numbers, refusal};
use crate::support::{Sandbox, assert_contains, column};

const PROGRAM: [&str; 5] = ["c.yaml", "--", "python", "t.py", "-m"];

/// Imports a config whose `hydra.sweeper` is `settings`, a flow table. Returns the sweep file and the messages.
#[track_caller]
fn import_sweeper(sandbox: &Sandbox, plugin: &str, settings: &str, overrides: &[&str]) -> String {
    import_in(sandbox.write("c.yaml", config(plugin, settings)), &[&PROGRAM, overrides].concat()).shown
}

fn config(plugin: &str, settings: &str) -> String {
    format!("defaults:\n- override hydra/sweeper: {plugin}\nhydra:\n  sweeper: {settings}\n")
}

/// Returns many configs from the space that was imported last.
fn draws(sandbox: &Sandbox) -> Value {
    sandbox.configs(&["--set=sampler=random", "--set=samples=300"])
}

fn distinct(configs: &Value, key: &str) -> Vec<f64> {
    let mut values = numbers(configs, key);
    values.sort_by(f64::total_cmp);
    values.dedup();
    values
}

fn wandb(rest: &str) -> String {
    format!(
        "program: t.py\nmetric: {{name: val/loss}}\nparameters: {{lr: {{min: 0.0, max: 1.0}}, epochs: {{value: 9}}}}\n{rest}"
    )
}

#[test]
fn wandbs_bayes_and_hyperband_become_a_pruned_search() {
    assert_snapshot!(import_file(&wandb("method: bayes\nearly_terminate: {type: hyperband, min_iter: 3}")).shown);
    let capped = import_file(&wandb("method: bayes\nrun_cap: 7")).shown;
    assert_contains(&capped, "sampler = \"bayes\"\nsamples = 7\n");
    assert!(!capped.contains("budget") && !capped.contains("step"), "{capped}");
}

#[test]
fn hyperbands_numbers_carry_over() {
    for (hyperband, expected, said) in [
        ("min_iter: 2, eta: 2", "after = 2\nkeep = \"1/2\"", "write steps = \"epochs\""),
        ("max_iter: 27, s: 2", "steps = 27\nafter = 3\nkeep = \"1/3\"", "taken to log `val/loss` 27 times"),
        ("max_iter: 20, s: 9, eta: 2.5", "steps = 20\nafter = 1\nkeep = \"1/2.5\"", "20 times"),
        ("max_iter: 9, s: 1", "steps = 9\nafter = 3\n", "note: a full run is taken to log `val/loss` 9 times"),
        ("max_iter: 4, s: 1", "steps = 4\nafter = 1\n", "write steps = \"epochs\""),
        ("max_iter: 27, s: 1, min_iter: 2", "steps = 27\nafter = 9\n", "`min_iter` is not carried over"),
        ("max_iter: 27, min_iter: 2, strict: false", "steps = 27\nafter = 2\n", "`strict` is not carried over"),
        ("min_iter: 2, s: 2, etta: 4", "after = 2\nkeep = \"1/3\"", "did you mean `eta`"),
    ] {
        let shown =
            import_file(&wandb(&format!("method: random\nearly_terminate: {{type: hyperband, {hyperband}}}"))).shown;
        assert_contains(&shown, &format!("[early_stop]\n{expected}"));
        assert_contains(&shown, "from = \"wandb\", step = false");
        assert_contains(&shown, said);
    }
}

#[test]
fn a_wandb_search_that_cannot_be_carried_over_says_so() {
    let no_metric =
        "method: bayes\nearly_terminate: {type: hyperband, min_iter: 1}\nparameters: {a: {min: 1, max: 99}}";
    let shown = import_file(no_metric).shown;
    assert_contains(&shown, "with no `metric` to learn from");
    assert_contains(&shown, "`early_terminate` is not carried over");
    assert_contains(
        &import_file(&wandb("method: random\nearly_terminate: {type: envelope}")).shown,
        "only `type: hyperband`",
    );
    for (hyperband, message) in [
        ("eta: 2", "hyperband needs `min_iter`"),
        ("min_iter: 1, eta: 1", "`eta` must be above 1"),
        ("max_iter: 2, s: 2", "no check fits"),
        ("max_iter: 5, min_iter: 5", "no check fits"),
    ] {
        let text = wandb(&format!("method: bayes\nearly_terminate: {{type: hyperband, {hyperband}}}"));
        assert_contains(&refusal(&text, &["old.yaml"]), message);
    }
    assert_contains(&refusal("method: bayes\nparameters: {}", &["old.yaml"]), "there are no parameters");
}

#[test]
fn axs_space_and_constraints_become_a_search() {
    let sandbox = Sandbox::new();
    let settings = "
    max_batch_size: 4
    ax_config:
      max_trials: 12
      client: {random_seed: 5}
      early_stop: {max_epochs_without_improvement: 2}
      experiment:
        objective_name: accuracy
        minimize: false
        parameter_constraints: [net.low <= net.high, -net.low + 2*+drop-rate >= -2.5]
        outcome_constraints: [memory <= 9]
        status_quo: {lr: 0.01, act: relu}
      params:
        lr: {type: range, bounds: [0.001, 0.1], log_scale: true}
        net.low: {type: range, bounds: [1, 4]}
        net.high: {type: range, bounds: [1, 4], value_type: float, digits: 1}
        +drop-rate: {type: range, bounds: [0, 0.5]}
        act: {type: choice, values: [relu, gelu], is_ordered: false}
        epochs: {type: fixed, value: 3}";
    assert_snapshot!(import_sweeper(&sandbox, "ax", settings, &[]));
    let configs = draws(&sandbox);
    let (low, high) = (numbers(&column(&configs, "net"), "low"), numbers(&column(&configs, "net"), "high"));
    assert!(low.iter().zip(high).all(|(low, high)| *low <= high));
    assert!(low.iter().zip(numbers(&configs, "drop-rate")).all(|(low, rate)| 2.0 * rate - low >= -2.5));
    assert_eq!(distinct(&column(&configs, "net"), "low"), [1.0, 2.0, 3.0]);

    let plain = "{ax_config: {max_trials: 12, params: {lr: {type: range, bounds: [0.001, 0.1]}}}}";
    let shown = import_sweeper(&sandbox, "ax", plain, &[]);
    assert_contains(&shown, "sampler = \"bayes\"\nsamples = 12\n\n[random]\nlr = \"uniform(0.001, 0.1)\"\n");
    assert_contains(&shown, "[metrics]\nobjective = \"min\"");
}

#[test]
fn optunas_search_space_becomes_a_search() {
    let sandbox = Sandbox::new();
    let settings = "
    study_name: first
    storage: sqlite:///study.db
    n_trials: 30
    n_jobs: 3
    direction: maximize
    sampler: {seed: 7, n_startup_trials: 5}
    search_space:
      lr: {type: float, low: 0.001, high: 0.1, log: true}
      drop: {type: float, low: 0, high: 0.25, step: 0.1}
      shift: {type: float, low: 0.25, high: 1.25, step: 0.5}
      kernel: {type: int, low: 3, high: 7, step: 2}
      width: {type: int, low: 1, high: 4, log: true}
      shape: {type: categorical, choices: ['[1,2]', wide]}
      seed: {type: int, low: 0, high: 9}";
    let shown = import_sweeper(&sandbox, "optuna", settings, &["seed=1", "batch=range(16,48,16)"]);
    assert_snapshot!(shown);
    let configs = draws(&sandbox);
    assert_eq!(distinct(&configs, "drop"), [0.0, 0.1, 0.2]);
    assert_eq!(distinct(&configs, "shift"), [0.25, 0.75, 1.25]);
    assert_eq!(distinct(&configs, "kernel"), [3.0, 5.0, 7.0]);
    assert_eq!(distinct(&configs, "width"), [1.0, 2.0, 3.0, 4.0]);
    assert_eq!(distinct(&configs, "batch"), [16.0, 32.0, 48.0]);
    assert_eq!(distinct(&configs, "seed"), [1.0]);
}

#[test]
fn nevergrads_parametrization_becomes_a_search() {
    let sandbox = Sandbox::new();
    let settings = "
    optim: {optimizer: OnePlusOne, budget: 50, num_workers: 5, maximize: true, seed: 3, max_failure_rate: 0.5}
    parametrization:
      db: [mnist, cifar]
      lr: {lower: 0.001, upper: 1, log: true, init: 0.02}
      batch: {lower: 4, upper: 6, integer: true, init: 5.0, step: 2}
      decay: {init: 0.02, step: 2, log: true}
      margin: {lower: 0, init: 1}
      epochs: 3";
    let shown = import_sweeper(&sandbox, "nevergrad", settings, &["p={lower:0,upper:1}", "n=range(1,3)"]);
    assert_snapshot!(shown);
    let configs = draws(&sandbox);
    assert_eq!(distinct(&configs, "batch"), [4.0, 5.0, 6.0]);
    assert_eq!(distinct(&configs, "n"), [1.0, 2.0]);
    assert!(distinct(&configs, "margin")[0] >= 0.0);
}

#[test]
fn each_sampler_becomes_the_nearest_one() {
    for (overrides, expected) in [
        ("hydra/sweeper=optuna", "sampler = \"bayes\"\nsamples = 20\n"),
        ("hydra/sweeper=optuna hydra/sweeper/sampler=random", "\"hydra\"\nsamples = 20\n"),
        ("hydra/sweeper=optuna hydra/sweeper/sampler=cmaes", "there is no `cmaes` here"),
        ("hydra.sweeper.sampler._target_=optuna.samplers.QMCSampler", "sampler = \"sobol\"\n"),
        ("hydra/sweeper/sampler=grid hydra.sweeper.n_trials=3", "all 4 runs are planned, not 3"),
        (
            "hydra/sweeper=optuna hydra.sweeper.direction=[maximize,minimize]",
            "objective_1 = \"max\"\nobjective_2 = \"min\"\n",
        ),
        ("hydra/sweeper=optuna hydra.sweeper.sampler.seed=-1", "`seed` is not carried over"),
        ("hydra/sweeper=ax", "sampler = \"bayes\"\nsamples = 10\n"),
        (
            "hydra.sweeper.ax_config.max_trials=3 hydra.sweeper.ax_config.experiment.minimize=false",
            "objective = \"max\"",
        ),
        ("hydra/sweeper=nevergrad", "sampler = \"bayes\"\nsamples = 80\n"),
        ("hydra.sweeper.optim.optimizer=RandomSearch hydra.sweeper.optim.budget=3", "\"hydra\"\nsamples = 3\n"),
        ("hydra.sweeper.optim.optimizer=ScrHammersleySearch", "sampler = \"sobol\"\n"),
        (
            "hydra/sweeper=orion hydra.sweeper.worker.max_trials=9",
            "`hydra.sweeper.worker.max_trials` is not carried over",
        ),
        ("c=interval(0,1)", "every swept key is drawn at random"),
    ] {
        assert_contains(&import_line(&format!("python t.py -m a=1,2 b=x,y {overrides}")).shown, expected);
    }
}

#[test]
fn the_command_line_edits_the_sweepers_settings() {
    let sandbox = Sandbox::new();
    let space = "{n_trials: 9, search_space: {m.lr: {type: float, low: 0, high: 1}, b: {type: int, low: 1, high: 2}}}";
    let edits =
        ["hydra.sweeper.n_trials=4", "hydra.sweeper.search_space.m.lr.high=0.5", "~hydra.sweeper.search_space.b"];
    assert_contains(
        &import_sweeper(&sandbox, "optuna", space, &edits),
        "samples = 4\n\n[random]\nm.lr = \"uniform(0.0, 0.5)\"\n\n",
    );
    let edits = ["+hydra.sweeper.params.m.lr='interval(0,2)'", "hydra.sweeper.params.b='3,4'"];
    let shown = import_sweeper(&sandbox, "optuna", "{params: {b: '1,2'}}", &edits);
    assert_contains(&shown, "b = [3, 4]\nm.lr = \"uniform(0.0, 2.0)\"\n");
    assert_contains(&import_sweeper(&sandbox, "optuna", "{params: {a: , b: '1,2'}}", &[]), "`a` has no value");
    // The runs' config would not load without the plugin whose keys it sets.
    let shown = import_sweeper(&sandbox, "basic", "{n_trials: 2}", &["hydra/sweeper=optuna", "a=1,2"]);
    assert_contains(&shown, "command = [\"python\", \"t.py\", \"hydra/sweeper=optuna\"]\n");
}

/// Returns a project that keeps its search in a group's file.
fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "configs/train.yaml",
        "# @package _global_\ndefaults: [_self_, model: small, hparams_search: null, experiment: null]\ntrials: 6",
    );
    sandbox.write("configs/model/small.yaml", "lr: !unknown 1\nhydra: {sweeper: {n_trials: 99}}");
    sandbox.write(
        "configs/experiment/wide.yaml",
        "# @package _global_\ndefaults: [override /hparams_search: rates]\ntrials: 8",
    );
    sandbox.write(
        "configs/hparams_search/rates.yaml",
        "# @package _global_
defaults:
  - override /hydra/sweeper: optuna
optimized_metric: val/top1
hydra:
  mode: MULTIRUN
  sweeper:
    _target_: hydra_plugins.hydra_optuna_sweeper.optuna_sweeper.OptunaSweeper
    direction: maximize
    n_trials: 5
    sampler: {_target_: optuna.samplers.RandomSampler}
    params:
      model.lr: tag(log, interval(0.0001, 0.1))
",
    );
    sandbox
}

const GROUP_FILE: &str = "configs/hparams_search/rates.yaml";

#[test]
fn a_search_in_a_groups_file_is_found_from_either_file() {
    let sandbox = project();
    let import =
        |file, words: &[&str]| import_in(&sandbox, &[&[file, "--", "python", "src/train.py"], words].concat()).shown;
    let shown = import(GROUP_FILE, &["hparams_search=rates"]);
    assert_snapshot!(shown);
    assert_eq!(import("configs/train.yaml", &["hparams_search=rates"]), shown);
    let shown =
        import("configs/train.yaml", &["experiment=wide", "hydra.sweeper.n_trials=${trials}", "optimized_metric=f1"]);
    assert_contains(&shown, "samples = 8\n");
    assert_contains(&shown, "[metrics]\nf1 = { goal = \"max\", pattern = ");
    assert_contains(&import(GROUP_FILE, &[]), "add hparams_search=rates");
}

#[test]
fn each_hint_leads_on_to_the_groups_file() {
    let sandbox = project();
    let refused = |args: &[&str]| sandbox.sweep(&[&["import"], args].concat()).exits(1);
    let whole = format!("sweep import {GROUP_FILE} -- python train.py -m hparams_search=rates");
    refused(&[GROUP_FILE]).says(&whole);
    refused(&["--", "python", "train.py", "-m", "hparams_search=rates"]).says(&whole);
    refused(&["--", "python", "train.py", "-m", "hparams_search=rates", "seed=1,2"]).says(&whole);
    refused(&["configs/train.yaml", "--", "python", "train.py", "-m"])
        .says("configs/hparams_search/NAME.yaml, add hparams_search=NAME");
    refused(&["configs/train.yaml", "--", "python", "train.py", "-m", "hparams_search=other"])
        .says("hparams_search/other.yaml");
}

#[test]
fn an_imported_template_ranks_by_the_line_that_it_logs() {
    let sandbox = project();
    sandbox.write(
        "train.sh",
        r#"for word; do case $word in model.lr=*) echo "[INFO] - Got it! <val/top1=${word#*=}>";; esac; done"#,
    );
    let configs = import_in(&sandbox, &[GROUP_FILE, "--", "sh", "train.sh", "hparams_search=rates"]).configs;
    sandbox.sweep(&["apply", "sweep.toml", "--target=local", "--set=node_fraction=0.2", "--wait"]).success();
    let rows = sandbox.sweep(&["results", "sweep.toml", "--target=local", "-o", "json"]).success().json();
    let best = distinct(&column(&configs, "model"), "lr").pop();
    assert_eq!(rows[0]["metrics"], json!({ "val/top1": best }));
}

#[test]
fn a_space_that_would_be_lost_is_an_error() {
    for (plugin, settings, message) in [
        ("ax", "{ax_config: {max_trials: 3}}", "nothing is swept"),
        ("orion", "{space: {lr: 'uniform(0, 1)'}}", "nothing is swept"),
        ("optuna", "{serch_space: {lr: {type: float}}}", "nothing is swept"),
        ("basic", "{search_space: {lr: {type: float, low: 0, high: 1}}}", "nothing is swept"),
        ("optuna", "{custom_search_space: t.more, params: {a: '1,2'}}", "part of the space in code"),
        ("optuna", "{search_space: {a: {type: float, low: 2, high: 1}}}", "no value lies between"),
        ("optuna", "{search_space: {a: {type: float, low: 0, high: 1, log: true}}}", "must start above 0"),
        ("optuna", "{search_space: {a: {type: int, low: 0, high: 9, step: 0}}}", "must be above 0"),
        ("optuna", "{search_space: {a: {type: real}}}", "not a type of distribution"),
        ("optuna", "{search_space: {a: {type: categorical, choices: []}}}", "has no values"),
        ("optuna", "{direction: up, params: {a: '1,2'}}", "`up` is not a goal"),
        (
            "optuna",
            "{sampler: {_target_: optuna.samplers.GridSampler}, params: {a: 'interval(0,1)'}}",
            "a grid cannot hold",
        ),
        ("ax", "{ax_config: {params: {a: {type: range, bounds: [1]}}}}", "a range has two bounds"),
        ("ax", "{ax_config: {params: {a: {type: range, bounds: [1, 2], log: true}}}}", "`log` has no meaning"),
        (
            "ax",
            "{ax_config: {experiment: {parameter_constraints: [a <= b]}, params: {a: {type: range, bounds: [1, 2]}}}}",
            "cannot be read at `b`",
        ),
        ("nevergrad", "{parametrization: {a: {log: true}}}", "needs `init`, or both bounds"),
        ("nevergrad", "{parametrization: {a: {lower: 0, upper: 1, init: 2}}}", "outside the bounds"),
        ("nevergrad", "{parametrization: {a b: [1, 2]}}", "not a key of a Hydra config"),
        ("nevergrad", "{optim: {budget: 0}, parametrization: {a: [1, 2]}}", "must be 1 or more"),
    ] {
        assert_contains(&refusal(&config(plugin, settings), &["old.yaml", "--", "python", "t.py", "-m"]), message);
    }
    assert_contains(&refusal("", &["--", "python t.py -m search=wide"]), "sweep import conf/search/wide.yaml");
    assert_contains(&refusal("", &["--", "python t.py -m a=1,2 hydra.sweeper.n_trials=1,2"]), "cannot be swept");
}
