//! A launch is a list of batches, and can hold runs that its sweep file does not make.

use std::time::Duration;

use itertools::Itertools;

use super::machine::{Machine, assert_fails};
use crate::engine::launching::{NewRun, Proposal, prepare_addition};
use crate::engine::results::{Depth, results_of_launches};
use crate::engine::sweep::SweepOptions;
use crate::model::error::{ErrorKind, Result};
use crate::model::run::BatchKind;
use crate::model::value::{Table, Value, text};
use crate::targets::target::Detail;

/// Proposes a run for each value of `n`.
pub fn propose_addition<'m>(machine: &'m Machine, id: &str, values: &[Value]) -> Result<Option<Proposal<'m>>> {
    let run = |value: &Value| NewRun { variant: 0, config: Table::from_iter([("n", value.clone())]) };
    prepare_addition(&machine.launch(id), values.iter().map(run).collect())
}

#[track_caller]
pub fn add(machine: &Machine, id: &str, values: &[Value]) {
    propose_addition(machine, id, values).unwrap().unwrap().commit().unwrap();
}

/// Returns `n` and the loss of each run, in run order.
#[track_caller]
fn table(machine: &Machine, id: &str) -> Vec<(String, Option<f64>)> {
    let (results, _) =
        results_of_launches(&machine.engine, &[id.to_owned()], &SweepOptions::default(), Depth::Values).unwrap();
    let rows = results.rows.iter().sorted_by_key(|row| row.index);
    rows.map(|row| (text::plain(row.config.get("n").unwrap()), row.values[0])).collect()
}

#[test]
fn added_runs_keep_their_configs_for_colleagues_and_after_the_launch_is_deleted() {
    let ada = Machine::new();
    ada.apply("one", &[]);
    add(&ada, "one", &[Value::Float(0.1 + 0.2), "{{ user }}".into()]);
    add(&ada, "one", &[Value::Float(f64::INFINITY)]);
    assert_eq!(ada.cluster.containers("one"), [[0], [1], [2], [3], [4]]);
    for run in 0..5 {
        ada.cluster.start("one", run);
        ada.cluster.print("one", run, &format!("loss={run}"));
        ada.cluster.exit("one", run, 0);
    }
    let values = ["0", "1", "0.30000000000000004", "{{ user }}", "inf"];
    let expected = (0..).zip(values).map(|(loss, n)| (n.to_owned(), Some(f64::from(loss)))).collect_vec();
    let bo = ada.colleague("bo", Duration::ZERO);
    assert_eq!((table(&ada, "one"), table(&bo, "one")), (expected.clone(), expected.clone()));
    bo.delete("one");
    assert_eq!((table(&ada, "one"), table(&bo, "one")), (expected.clone(), expected));
}

#[test]
fn an_added_run_is_retried_from_any_machine_as_the_same_run() {
    let ada = Machine::new();
    ada.run_to_end("one", &[], [0, 1]);
    add(&ada, "one", &[Value::Int(7)]);
    add(&ada, "one", &[Value::Int(8)]);
    ada.cluster.exit("one", 2, 1);
    let before = ada.launch("one").look(Detail::Runs).unwrap();
    ada.colleague("bo", Duration::ZERO).propose_retry("one").commit().unwrap();

    let after = ada.launch("one").look(Detail::Runs).unwrap();
    let kinds = after.batches.iter().map(|batch| batch.kind).collect_vec();
    assert_eq!(kinds, [BatchKind::First, BatchKind::Addition, BatchKind::Addition, BatchKind::Retry]);
    assert_eq!(after.runs.iter().map(|run| run.batch).collect_vec(), [0, 3, 3, 2]);
    assert_eq!((after.runs[2].member.id, after.missing()), (before.runs[2].member.id, 0));
    assert_eq!(table(&ada, "one").into_iter().map(|(n, _)| n).collect_vec(), ["0", "1", "7", "8"]);
}

#[test]
fn an_added_run_has_the_id_that_the_file_would_give_it() {
    let ada = Machine::new();
    ada.apply("one", &[]);
    add(&ada, "one", &[Value::Int(7), Value::Int(7), Value::Int(1)]);
    assert_eq!(ada.cluster.containers("one"), [[0], [1], [2]]);
    assert!(propose_addition(&ada, "one", &[Value::Int(7)]).unwrap().is_none());
    assert_eq!(ada.due(&["grid.n=[7, 9]"]), [1]);
}

#[test]
fn two_additions_at_once_never_share_an_index() {
    let ada = Machine::new();
    let bo = ada.colleague("bo", Duration::from_secs(30));
    ada.apply("one", &[]);
    let ours = propose_addition(&ada, "one", &[Value::Int(7)]).unwrap().unwrap();
    add(&bo, "one", &[Value::Int(8)]);
    assert_fails(ours.commit(), ErrorKind::Conflict, "has just launched");
    add(&ada, "one", &[Value::Int(7)]);
    assert_eq!(table(&ada, "one").into_iter().map(|(n, _)| n).collect_vec(), ["0", "1", "8", "7"]);
}

#[test]
fn a_launch_whose_containers_have_expired_can_still_grow() {
    let ada = Machine::new();
    ada.run_to_end("one", &[], [0, 0]);
    ada.states("one");
    (0..2).for_each(|run| ada.cluster.expire("one", run));
    add(&ada, "one", &[Value::Int(7)]);
    assert_eq!(ada.states("one"), ["succeeded", "succeeded", "queued"]);
}
