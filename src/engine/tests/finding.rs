//! Which launch a word means.

use std::time::Duration;

use super::machine::{Machine, assert_fails};
use crate::engine::find::Purpose::{Acting, Deleting, Reading};
use crate::model::error::ErrorKind;

#[test]
fn a_sweeps_name_means_its_newest_launch_and_not_an_id_that_starts_so() {
    let ada = Machine::new();
    ada.run_to_end("older", &["name=wd"], [1, 1]);
    ada.apply("newer", &["name=wd"]);
    ada.apply("wd-warmup-final", &["name=other"]);
    for machine in [&ada, &ada.colleague("ada", Duration::ZERO)] {
        assert_eq!([Reading, Acting].map(|purpose| machine.find("wd", purpose).unwrap().id), ["newer"; 2]);
        assert_fails(machine.find("wd", Deleting), ErrorKind::NotFound, "did you mean `newer`?");
    }
}

#[test]
fn a_whole_id_beats_a_sweeps_name() {
    let ada = Machine::new();
    ada.apply("wd", &["name=other"]);
    ada.apply("newer", &["name=wd"]);
    assert_eq!(ada.find("wd", Acting).unwrap().id, "wd");
}

#[test]
fn the_start_of_an_id_serves_unless_it_is_also_the_start_of_another_sweeps_name() {
    let ada = Machine::new();
    ada.apply("wd-warmup-final", &["name=other"]);
    assert_eq!(ada.find("wd", Acting).unwrap().id, "wd-warmup-final");
    ada.apply("brave-otter", &["name=wd-scan"]);
    assert_fails(ada.find("wd", Acting), ErrorKind::Usage, "may also mean the sweep `wd-scan`");
    assert_eq!(ada.find("wd", Reading).unwrap().id, "wd-warmup-final");
    ada.apply("wd-2", &["name=third"]);
    assert_fails(ada.find("wd-", Reading), ErrorKind::Usage, "several launches start with");
}

#[test]
fn only_its_whole_id_stops_a_colleagues_launch() {
    let ada = Machine::new();
    let bo = ada.colleague("bo", Duration::ZERO);
    bo.apply("brave-otter", &["name=wd"]);
    for typed in ["wd", "brave"] {
        assert_eq!(ada.find(typed, Reading).unwrap().id, "brave-otter");
        assert_fails(ada.find(typed, Acting), ErrorKind::Usage, "that launch is bo's");
    }
    assert_eq!(ada.find("brave-otter", Acting).unwrap().id, "brave-otter");
    assert_fails(ada.find("last", Acting), ErrorKind::NotFound, "you have made no launch");
}

#[test]
fn nothing_is_stopped_on_a_guess_while_a_target_cannot_be_asked() {
    let ada = Machine::new();
    ada.apply("brave-otter", &["target=local"]);
    ada.cluster.set_down(true);
    assert_fails(ada.find("brave", Acting), ErrorKind::Usage, "not every target could be asked");
}

#[test]
fn a_sweeps_name_means_a_deleted_launch_only_if_it_has_no_other() {
    let ada = Machine::new();
    for deleted in ["newer", "wd"] {
        ada.apply("older", &["name=wd"]);
        ada.apply(deleted, &["name=wd", "grid.n=[5]"]);
        ada.delete(deleted);
        assert_eq!(ada.find("wd", Acting).unwrap().id, "older");
        ada.delete("older");
        assert_eq!(ada.find("wd", Reading).unwrap().id, deleted);
    }
}

#[test]
fn last_is_the_launch_that_was_committed_last() {
    let ada = Machine::new();
    let slow = ada.propose("slow", &[]);
    ada.apply("quick", &["name=other"]);
    slow.commit().unwrap();
    assert_eq!(ada.find("last", Acting).unwrap().id, "slow");
}
