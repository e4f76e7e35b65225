//! `sweep import` against the real Hydra, its Optuna sweeper, W&B and seml, from the interpreter in `SWEEP_TEST_PYTHON`.

mod hydra;
mod optuna;
mod seml;
#[path = "../support/mod.rs"]
mod support;
mod wandb;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use support::{REPOSITORY, Sandbox};

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; tests/end-to-end sets it"))
}

#[track_caller]
fn python(sandbox: &Sandbox, args: &[&str]) -> support::Output {
    sandbox.finish(sandbox.program(&variable("SWEEP_TEST_PYTHON")).args(args).spawn().unwrap()).success()
}

/// The answer of one function of `oracle.py`.
#[track_caller]
fn ask(sandbox: &Sandbox, question: &str, request: Value) -> Vec<Value> {
    sandbox.write("request.json", request.to_string());
    let answer = python(sandbox, &[&format!("{REPOSITORY}/tests/importers/oracle.py"), question, "request.json"]);
    serde_json::from_value(answer.json()).unwrap()
}

/// Imports into `sweep.toml`, and gives one field of each planned run.
#[track_caller]
fn imported(sandbox: &Sandbox, args: &[&str], field: &str) -> Vec<Value> {
    sandbox.write("sweep.toml", sandbox.sweep(&[&["import"], args].concat()).success().stdout);
    serde_json::from_value(support::column(&sandbox.plan(&[])["runs"], field)).unwrap()
}

/// Equal, with equal types, except that computed floats keep 12 digits here.
fn same(ours: &Value, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Value::Array(ours), Value::Array(theirs)) => same_runs(ours, theirs),
        (Value::Object(ours), Value::Object(theirs)) => {
            ours.len() == theirs.len()
                && ours.iter().all(|(key, ours)| theirs.get(key).is_some_and(|theirs| same(ours, theirs)))
        }
        _ if ours.is_f64() && theirs.is_f64() => {
            let (ours, theirs) = (ours.as_f64().unwrap(), theirs.as_f64().unwrap());
            (ours - theirs).abs() <= if ours == 0.0 { 1e-15 } else { 1e-11 * ours.abs() }
        }
        _ => ours == theirs,
    }
}

fn same_runs(ours: &[Value], theirs: &[Value]) -> bool {
    ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(ours, theirs)| same(ours, theirs))
}

#[track_caller]
fn assert_same_runs(ours: &[Value], theirs: &[Value], what: &str) {
    assert!(!ours.is_empty() && same_runs(ours, theirs), "{what}\nours:   {ours:?}\ntheirs: {theirs:?}");
}

/// Each dotted key's values over all runs.
fn columns(configs: &[Value]) -> BTreeMap<String, Vec<&Value>> {
    fn collect<'a>(key: String, value: &'a Value, out: &mut BTreeMap<String, Vec<&'a Value>>) {
        match value.as_object() {
            Some(table) => table.iter().for_each(|(name, value)| collect(format!("{key}.{name}"), value, out)),
            None => out.entry(key).or_default().push(value),
        }
    }
    let mut out = BTreeMap::new();
    configs.iter().for_each(|config| collect(String::new(), config, &mut out));
    out
}

const DRAWS: usize = 4000;

/// A two-sample Kolmogorov-Smirnov test of each key, and the same types. Both sides have fixed seeds.
#[track_caller]
fn assert_same_laws(ours: &[Value], theirs: &[Value]) {
    assert_eq!((ours.len(), theirs.len()), (DRAWS, DRAWS));
    let (ours, theirs) = (columns(ours), columns(theirs));
    assert_eq!(ours.keys().collect::<Vec<_>>(), theirs.keys().collect::<Vec<_>>());
    for (key, ours) in &ours {
        let rank = |value: &Value| match value.as_f64() {
            Some(number) => (format!("{number:.9e}").parse::<f64>().unwrap(), value.is_f64().to_string()),
            None => (0.0, value.to_string()),
        };
        let [ours, theirs] = [ours, &theirs[key]].map(|values| {
            let mut ranks: Vec<_> = values.iter().map(|value| rank(value)).collect();
            ranks.sort_by(|a, b| a.partial_cmp(b).unwrap());
            ranks
        });
        let kinds = |ranks: &[(f64, String)]| ranks.iter().map(|rank| rank.1.clone()).collect::<BTreeSet<_>>();
        assert_eq!(kinds(&ours), kinds(&theirs), "{key}");
        let gap = |at| ours.partition_point(|rank| rank <= at).abs_diff(theirs.partition_point(|rank| rank <= at));
        let distance = ours.iter().chain(&theirs).map(gap).max().unwrap() as f64 / DRAWS as f64;
        assert!(distance < 0.05, "the draws of {key} differ by {distance}");
    }
}
