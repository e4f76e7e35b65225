//! What a search suggests and prunes, through `sweep searcher`. Most cases are faults that users of other tuners have met.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::Sandbox;

const HEAD: &str = "command = ['train']\nimage = 'a:1'\nsampler = 'bayes'\nbudget = 50\nmetrics.loss = 'min'\n";
const UNIT: &str = "random.x = 'uniform(0, 1)'\n";

struct Searcher {
    child: Child,
    answers: BufReader<ChildStdout>,
    _sandbox: Sandbox,
}

impl Searcher {
    fn new(rest: &str) -> Self {
        Self::of(&format!("{HEAD}{rest}"))
    }

    fn of(file: &str) -> Self {
        let sandbox = Sandbox::with(file);
        let mut command = sandbox.program(env!("CARGO_BIN_EXE_sweep"));
        let mut child =
            command.args(["searcher", "sweep.toml"]).stdin(Stdio::piped()).stderr(Stdio::inherit()).spawn().unwrap();
        Self { answers: BufReader::new(child.stdout.take().unwrap()), child, _sandbox: sandbox }
    }

    fn send(&mut self, message: Value) -> Value {
        writeln!(self.child.stdin.as_mut().unwrap(), "{message}").unwrap();
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    fn ask(&mut self) -> (u64, Value) {
        let answer = self.send(json!({ "ask": true }));
        (answer["run"].as_u64().unwrap(), answer["config"].clone())
    }

    fn configs(&mut self, count: usize) -> Vec<Value> {
        (0..count).map(|_| self.ask().1).collect()
    }

    /// Returns the runs that are pruned.
    fn report(&mut self, run: u64, step: u32, value: impl Into<Value>) -> Vec<u64> {
        let answer = self.send(json!({ "run": run, "step": step, "value": value.into() }));
        serde_json::from_value(answer["prune"].clone()).unwrap()
    }

    fn finish(&mut self, run: u64, step: u32, value: impl Into<Value>) {
        self.send(json!({ "run": run, "step": step, "value": value.into(), "end": "succeeded" }));
    }

    /// Has runs finish one after the other, and returns their configs.
    fn optimize(&mut self, count: usize, loss: impl Fn(&Value) -> Value) -> Vec<Value> {
        let run = |_| {
            let (run, config) = self.ask();
            self.finish(run, 1, loss(&config));
            config
        };
        (0..count).map(run).collect()
    }

    /// Has runs print one value at each of `steps`, and finish.
    fn rivals(&mut self, count: usize, steps: &[u32], value: f64) {
        for _ in 0..count {
            let (run, _) = self.ask();
            steps.iter().for_each(|step| assert_eq!(self.report(run, *step, value), NONE));
            self.finish(run, *steps.last().unwrap(), value);
        }
    }
}

impl Drop for Searcher {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        _ = self.child.wait();
    }
}

const NONE: [u64; 0] = [];

fn x(config: &Value) -> f64 {
    config["x"].as_f64().unwrap()
}

fn all_differ(configs: &[Value]) -> bool {
    configs.iter().map(Value::to_string).all_unique()
}

#[test]
fn a_search_does_not_return_to_what_diverges() {
    let configs =
        Searcher::new(UNIT).optimize(100, |config| if x(config) > 0.7 { json!("nan") } else { json!(-x(config)) });
    assert!(configs[50..].iter().filter(|config| x(config) <= 0.7).count() > 25);
    assert!(configs.iter().any(|config| (0.69..=0.7).contains(&x(config))));
}

#[test]
fn a_run_that_diverges_is_pruned_although_it_led() {
    let mut searcher = Searcher::new(&format!("{UNIT}early_stop.steps = 10"));
    searcher.rivals(5, &[1, 2, 6, 10], 1.0);
    let (run, _) = searcher.ask();
    assert_eq!((searcher.report(run, 1, 0.5), searcher.report(run, 2, "nan")), (vec![], vec![run]));
}

#[test]
fn extreme_and_equal_values_do_not_end_a_search() {
    let mut searcher = Searcher::new(UNIT);
    let values =
        [json!(0.3), json!(0.4), json!(1e308), json!("inf")].into_iter().chain(std::iter::repeat_n(json!(0.4), 20));
    let mut configs = values.flat_map(|value| searcher.optimize(1, |_| value.clone())).collect_vec();
    configs.extend(searcher.configs(4));
    assert!(all_differ(&configs) && configs.iter().all(|config| (0.0..=1.0).contains(&x(config))));
}

#[test]
fn a_report_without_a_value_is_skipped() {
    let mut searcher = Searcher::new(&format!("{UNIT}early_stop.steps = 10"));
    searcher.rivals(5, &[1, 2, 6, 10], 1.0);
    let (run, _) = searcher.ask();
    assert_eq!((searcher.report(run, 6, Value::Null), searcher.report(run, 7, 9.0)), (vec![], vec![run]));
}

#[test]
fn workers_that_start_together_get_different_configs() {
    let mut searcher = Searcher::new(&format!("{UNIT}random.y = 'uniform(0, 1)'"));
    let first = searcher.configs(16);
    let finished = searcher.optimize(30, |config| json!((x(config) - 0.3).powi(2)));
    assert!(all_differ(&[first, finished, searcher.configs(16)].concat()));
}

#[test]
fn a_small_space_is_tried_once_and_then_ends() {
    let space = "random.a = ['p', 'q', 'r']\nrandom.b = 'randint(1, 2)'\nrandom.c = [true, false]";
    let mut searcher = Searcher::new(space);
    assert!(all_differ(&searcher.optimize(12, |config| config["b"].clone())));
    assert_eq!(searcher.send(json!({ "ask": true }))["run"], Value::Null);
}

#[test]
fn runs_are_compared_at_the_same_share_of_their_length_whatever_their_steps() {
    let mut searcher = Searcher::new(&format!("{UNIT}early_stop.steps = 300"));
    searcher.rivals(5, &[100, 200, 300], 1.0);
    let (run, _) = searcher.ask();
    assert_eq!(searcher.report(run, 101, 1000), [run]);

    // Both kinds of run fall from 1 to 0. Step for step, the long one would always be behind.
    let mut searcher = Searcher::new(&format!("{UNIT}random.batch = [32, 256]\nearly_stop.steps = '25600 / batch'"));
    let mut lengths = Vec::new();
    for number in 0..8 {
        let (run, config) = searcher.ask();
        let length = 25_600 / config["batch"].as_u64().unwrap() as u32;
        let value = |tenths: u32| f64::from(10 - tenths) - 0.01 * f64::from(number);
        (1..10).for_each(|tenths| assert_eq!(searcher.report(run, length * tenths / 10, value(tenths)), NONE));
        searcher.finish(run, length, value(10));
        lengths.push(length);
    }
    assert_eq!(lengths.into_iter().unique().count(), 2);
}

#[test]
fn no_run_is_pruned_before_after() {
    let mut searcher = Searcher::new(&format!("{UNIT}early_stop = {{ steps = 19, after = 7 }}"));
    searcher.rivals(5, &(1..=19).collect_vec(), 1.0);
    for bad in [json!(1000), json!("nan")] {
        let (run, _) = searcher.ask();
        assert_eq!((1..=19).find(|step| searcher.report(run, *step, bad.clone()) == [run]), Some(7));
    }
}

#[test]
fn a_huge_first_value_does_not_shield_a_bad_run() {
    let mut searcher = Searcher::new(&format!("{UNIT}early_stop.steps = 10"));
    for _ in 0..5 {
        let (run, _) = searcher.ask();
        (0..10).for_each(|step| _ = searcher.report(run, step, if step == 0 { 1e6 } else { 1.0 }));
        searcher.finish(run, 10, 1.0);
    }
    let (run, _) = searcher.ask();
    assert!((0..7).any(|step| searcher.report(run, step, if step == 0 { 1e6 } else { 2.0 }) == [run]));
}

#[test]
fn a_bad_run_that_came_first_is_judged_again() {
    let mut searcher = Searcher::new(&format!("{UNIT}early_stop.steps = 100"));
    searcher.configs(8);
    (1..=60).for_each(|step| assert_eq!(searcher.report(0, step, 9.0), NONE));
    let pruned = (1..=60).cartesian_product(1..8).flat_map(|(step, run)| searcher.report(run, step, 1.0)).collect_vec();
    assert_eq!(pruned, [0]);
}

#[test]
fn suggestions_start_from_the_base_and_pass_through_derived_and_where() {
    let rest = "where = 'width % heads == 0'\nbase = { exponent = -3, width = 64, heads = 4, name = 'b' }
derived.exponent = '10 ** exponent'\nderived.head_size = 'width // heads'
[random]\nexponent = 'uniform(-5, -1)'\nwidth = 'range(8, 200, 4)'\nheads = [3, 4, 8]\nname = ['a', 'b', 'c']";
    let loss = |config: &Value| {
        json!((config["exponent"].as_f64().unwrap().log10() + 2.0).abs() + f64::from(config["name"] != "c"))
    };
    let configs = Searcher::new(rest).optimize(40, loss);
    assert_eq!(configs[0], json!({ "exponent": 0.001, "width": 64, "heads": 4, "name": "b", "head_size": 16 }));
    let number = |config: &Value, key: &str| config[key].as_u64().unwrap();
    assert!(
        configs.iter().all(|config| number(config, "head_size") * number(config, "heads") == number(config, "width"))
    );
    // Random draws would come this close less than once in ten.
    assert!(configs[25..].iter().filter(|config| loss(config).as_f64().unwrap() < 0.5).count() >= 7, "{configs:#?}");
}

#[test]
fn each_override_and_each_point_of_a_grid_is_a_search_of_its_own_and_may_maximize() {
    let file = format!("{}{UNIT}grid.peak = [0.2, 0.8]", HEAD.replace("'min'", "'max'"));
    let distance = |config: &Value| (x(config) - config["peak"].as_f64().unwrap()).abs();
    let configs = Searcher::of(&file).optimize(44, |config| json!(-distance(config)));
    for peak in [0.2, 0.8] {
        let own = configs.iter().filter(|config| config["peak"] == peak).collect_vec();
        assert_eq!(own.len(), 22);
        assert!(own[14..].iter().filter(|config| distance(config) < 0.1).count() >= 5, "{own:?}");
    }
}

#[test]
fn seeds_are_started_and_pruned_together_by_their_mean() {
    let mut searcher = Searcher::new(&format!("{UNIT}grid.seed = [0, 1]\nmean_over = 'seed'\nearly_stop.steps = 10"));
    searcher.rivals(8, &[1, 2, 6, 10], 1.0);
    let configs = searcher.configs(4);
    assert_eq!((x(&configs[0]), &configs[0]["seed"], &configs[1]["seed"]), (x(&configs[1]), &json!(0), &json!(1)));
    // Alone, run 8 would be pruned and run 10 would lead.
    assert_eq!((searcher.report(8, 6, 1.5), searcher.report(9, 6, 0.1)), (vec![], vec![]));
    assert_eq!((searcher.report(10, 6, 0.1), searcher.report(11, 6, 9.0)), (vec![], vec![10, 11]));
}

#[test]
fn a_line_that_cannot_be_used_is_named() {
    let sandbox = Sandbox::with(&format!("{HEAD}{UNIT}"));
    for line in ["{", r#"{"run": 5, "value": 1}"#, r#"{"run": 0, "value": "low"}"#] {
        sandbox.write("in", format!("{{\"ask\": true}}\n{line}\n"));
        let mut command = sandbox.program(env!("CARGO_BIN_EXE_sweep"));
        command.args(["searcher", "sweep.toml"]).stdin(std::fs::File::open(sandbox.path("in")).unwrap());
        sandbox.finish(command.spawn().unwrap()).exits(2).says("line 2 of stdin");
    }
}

#[test]
fn a_nan_that_has_left_the_window_of_a_mean_is_forgotten() {
    let head = HEAD.replace("'min'", "{ goal = 'min', reduce = 'mean', last = 3 }");
    let mut searcher = Searcher::of(&format!("{head}{UNIT}early_stop = {{ steps = 30, after = 10 }}"));
    searcher.rivals(5, &(1..=30).collect_vec(), 1.0);
    let (run, _) = searcher.ask();
    (1..=30).for_each(|step| {
        assert_eq!(searcher.report(run, step, if step == 2 { json!("nan") } else { json!(0.1) }), NONE)
    });
}
