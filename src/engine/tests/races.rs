//! Any time may pass between `prepare` and `commit`, and others may act in it.

use std::time::Duration;

use super::machine::{Machine, assert_fails};
use crate::engine::delete::delete;
use crate::model::error::ErrorKind;
use crate::targets::fake::Fault;
use crate::targets::target::Detail;

#[test]
fn of_two_applies_that_have_both_looked_only_the_first_to_commit_launches() {
    let ada = Machine::new();
    let bo = ada.colleague("bo", Duration::ZERO);
    let (ours, theirs) = (ada.propose("ours", &[]), bo.propose("theirs", &[]));
    theirs.commit().unwrap();
    assert_fails(ours.commit(), ErrorKind::Conflict, "bo has just launched runs of this sweep too");
    assert_eq!((ada.cluster.containers("ours").len(), ada.due(&[])), (0, vec![]));
}

#[test]
fn an_apply_does_not_repeat_what_was_retried_meanwhile() {
    let ada = Machine::new();
    ada.run_to_end("one", &[], [0, 1]);
    let apply = ada.propose("two", &[]);
    ada.propose_retry("one").commit().unwrap();
    assert_fails(apply.commit(), ErrorKind::Conflict, "has just launched");
}

#[test]
fn a_retry_is_refused_if_anyone_has_deleted_its_launch_meanwhile() {
    for is_by_colleague in [false, true] {
        let ada = Machine::new();
        let bo = ada.colleague("bo", Duration::ZERO);
        ada.run_to_end("one", &[], [0, 1]);
        let retry = ada.propose_retry("one");
        if is_by_colleague { &bo } else { &ada }.delete("one");
        assert_fails(retry.commit(), ErrorKind::Conflict, "has been deleted meanwhile");
        assert_eq!((ada.cluster.containers("one").len(), ada.due(&[])), (0, vec![1]));
    }
}

#[test]
fn a_retry_is_refused_if_its_launch_goes_after_the_last_look() {
    let ada = Machine::new();
    let bo = ada.colleague("bo", Duration::ZERO);
    ada.run_to_end("one", &[], [0, 1]);
    ada.cluster.fail_next_submission(Fault::Race(Box::new(move || bo.delete("one"))));
    assert_fails(ada.propose_retry("one").commit(), ErrorKind::Conflict, "has been deleted meanwhile");
    assert_eq!(ada.cluster.containers("one").len(), 0);
}

#[test]
fn a_new_launch_of_the_same_id_gets_neither_the_old_ones_retry_nor_its_deletion() {
    let ada = Machine::new();
    let bo = ada.colleague("bo", Duration::from_secs(30));
    ada.run_to_end("one", &[], [1, 1]);
    let (retry, asked_about) = (ada.propose_retry("one"), ada.launch("one").look(Detail::Runs).unwrap().header);
    bo.delete("one");
    bo.apply("one", &[]);
    assert_fails(retry.commit(), ErrorKind::Conflict, "has been deleted meanwhile");
    assert_fails(delete(&ada.launch("one"), Some(&asked_about)), ErrorKind::Conflict, "launched anew");
    assert_eq!(ada.cluster.containers("one"), [[0], [1]]);
}

#[test]
fn two_retries_at_once_start_a_run_once() {
    let ada = Machine::new();
    let bo = ada.colleague("bo", Duration::from_secs(30));
    ada.run_to_end("one", &[], [0, 1]);
    let (ours, theirs) = (ada.propose_retry("one"), bo.propose_retry("one"));
    theirs.commit().unwrap();
    assert_fails(ours.commit(), ErrorKind::Conflict, "has just launched");
    assert_eq!(ada.cluster.containers("one"), [[0], [1], [1]]);
}
