//! The order of launches follows what each had seen, whatever their makers' clocks said.

use std::time::Duration;

use super::machine::{MINUTE, Machine};
use crate::engine::find::Purpose;

#[test]
fn later_launches_beat_one_that_was_made_with_a_clock_ten_minutes_ahead() {
    for (early_code, later_code, outcome) in [(1, 0, "succeeded"), (0, 1, "failed")] {
        let ada = Machine::new();
        let bo = ada.colleague("bo", 10 * MINUTE);
        bo.run_to_end("ahead", &[], [early_code; 2]);
        for id in ["second", "third", "fourth"] {
            ada.run_to_end(id, &["--rerun-all"], [later_code; 2]);
            for machine in [&ada, &bo, &ada.colleague("cy", Duration::ZERO)] {
                assert_eq!(machine.results(), vec![format!("{id} {outcome}"); 2]);
                assert_eq!(machine.due(&[]).len(), if later_code == 0 { 0 } else { 2 });
            }
        }
    }
}

#[test]
fn a_retry_beats_a_launch_that_it_has_seen() {
    let ada = Machine::new();
    ada.run_to_end("first", &[], [1, 1]);
    ada.colleague("bo", 10 * MINUTE).run_to_end("ahead", &[], [1, 1]);
    ada.propose_retry("first").commit().unwrap();
    (0..2).for_each(|run| ada.cluster.exit("first", run, 0));
    for machine in [&ada, &ada.colleague("cy", Duration::ZERO)] {
        assert_eq!(machine.results(), ["first succeeded"; 2]);
    }
}

#[test]
fn a_launch_that_appears_later_beats_one_of_ours_that_it_could_not_see() {
    let ada = Machine::new();
    let bo = ada.colleague("bo", 10 * MINUTE);
    bo.run_to_end("ahead", &[], [1, 1]);
    bo.delete("ahead");
    ada.run_to_end("later", &[], [0, 0]);
    assert_eq!(bo.results(), ["later succeeded"; 2]);
}

#[test]
fn last_and_a_sweeps_name_mean_the_launch_that_came_last() {
    let laptop = Machine::new();
    laptop.colleague("ada", 10 * MINUTE).run_to_end("ahead", &[], [1, 1]);
    laptop.apply("later", &[]);
    for machine in [&laptop, &laptop.colleague("ada", Duration::ZERO)] {
        assert_eq!(["last", "s"].map(|typed| machine.find(typed, Purpose::Acting).unwrap().id), ["later"; 2]);
    }
}
