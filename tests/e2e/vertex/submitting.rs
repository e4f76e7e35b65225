//! All of a launch's jobs are made, each once, or none.

use rustix::process::Signal;
use serde_json::json;

use super::fake::{Fake, Fault};
use super::{apply, on_vertex, stranger};
use crate::scripted::ID;
use crate::support::{Sandbox, eventually, signal};

const BUSY: Fault = Fault::Refused(429, "Quota exceeded for quota metric 'Job or LRO submission requests' per minute");

/// Jobs that stay in the queue.
fn queued(jobs: usize) -> (Fake, Sandbox) {
    let (fake, sandbox) = on_vertex("true", &format!("grid.x = 'range({jobs})'"));
    fake.state().holds_jobs = true;
    (fake, sandbox)
}

fn containers(fake: &Fake) -> Vec<String> {
    let mut labels: Vec<_> =
        fake.jobs().iter().map(|job| job["labels"]["sweep-container"].as_str().unwrap().to_owned()).collect();
    labels.sort();
    labels
}

#[test]
#[ignore = "needs tests/end-to-end"]
fn refusals_lost_replies_and_empty_pages_make_no_job_twice() {
    let (fake, sandbox) = queued(5);
    fake.inject("create", &[BUSY, Fault::ReplyLost, BUSY, Fault::Refused(503, "Unavailable"), Fault::ReplyLost]);
    fake.inject("list", &[Fault::EmptyPage, Fault::ReplyLost, BUSY, Fault::EmptyPage, Fault::EmptyPage]);
    apply(&sandbox).success().says("5 jobs on n1-standard-4").says("/locations/us-central1/training/7000");
    assert_eq!(containers(&fake), ["0-0", "0-1", "0-2", "0-3", "0-4"]);
    assert_eq!(fake.state().jobs.len(), 5);
    assert_eq!(stranger(&fake).of_runs(ID, "state"), json!(vec!["queued"; 5]));
    stranger(&fake).sweep(&["status", ID, "--context", "europe-west4"]).exits(1).says("there is no launch");
    sandbox.sweep(&["cancel", ID]).success();
    assert_eq!(sandbox.of_runs(ID, "state"), json!(vec!["cancelled"; 5]));
}

#[test]
#[ignore = "needs tests/end-to-end"]
fn a_create_that_arrives_after_it_was_given_up_is_removed() {
    let (fake, sandbox) = queued(1);
    fake.inject("create", &[Fault::Delayed]);
    apply(&sandbox).success();
    assert_eq!(fake.jobs().len(), 1);
    assert_eq!(fake.state().jobs.len(), 2);
}

#[test]
#[ignore = "needs tests/end-to-end"]
fn a_lack_of_gpu_quota_is_not_waited_for_and_leaves_nothing() {
    let (fake, sandbox) = queued(3);
    let quota = "The following quota metrics exceed quota limits: aiplatform.googleapis.com/custom_model_training_nvidia_t4_gpus";
    fake.inject("create", &[Fault::None, Fault::Refused(429, quota)]);
    apply(&sandbox).exits(1).says("custom_model_training_nvidia_t4_gpus").says("nothing of the launch is left");
    assert!(fake.jobs().is_empty());
    apply(&sandbox).success();
}

#[test]
#[ignore = "needs tests/end-to-end"]
fn ctrl_c_takes_a_launch_back_and_one_that_was_killed_can_be_completed() {
    for sent in [Signal::INT, Signal::KILL] {
        let (fake, sandbox) = queued(2);
        fake.inject("create", &[&[Fault::None][..], &[BUSY; 12]].concat());
        let child = sandbox.spawn(&["apply", "sweep.toml", "--launch-id", ID]);
        eventually("the second job has been refused", || fake.calls("create") > 1);
        signal(&child, sent);
        let output = sandbox.finish(child);
        fake.heal();
        if sent == Signal::INT {
            output.exits(130).says("nothing of the launch is left");
            assert!(fake.jobs().is_empty());
        } else {
            apply(&sandbox).success();
            assert_eq!(containers(&fake), ["0-0", "0-1"]);
        }
    }
}

#[test]
#[ignore = "needs tests/end-to-end"]
fn of_two_who_launch_one_sweep_at_once_the_later_withdraws() {
    for (id, why) in
        [("other", "has just launched runs of this sweep too"), (ID, "jobs that this command did not make")]
    {
        let (fake, sandbox) = queued(2);
        let rival = stranger(&fake);
        rival.write("sweep.toml", sandbox.read("sweep.toml"));
        fake.inject("create", &[BUSY; 12]);
        let late = rival.spawn(&["apply", "sweep.toml", "--launch-id", id]);
        eventually("the rival has found the way clear", || fake.calls("create") > 0);
        signal(&late, Signal::STOP);
        fake.heal();
        let first = apply(&sandbox);
        signal(&late, Signal::CONT);
        first.success();
        rival.finish(late).exits(1).says(why);
        assert_eq!(containers(&fake), ["0-0", "0-1"]);
    }
}

#[test]
#[ignore = "needs tests/end-to-end"]
fn runs_that_a_later_release_launched_are_not_launched_again() {
    let (fake, sandbox) = on_vertex("true", "");
    fake.state().holds_jobs = true;
    apply(&sandbox).success();
    let job = fake.jobs()[0].to_string().replace(r#"\"version\":2"#, r#"\"version\":99"#);
    fake.state().jobs[0].resource = serde_json::from_str(&job).unwrap();
    let colleague = stranger(&fake);
    colleague.write("sweep.toml", sandbox.read("sweep.toml"));
    colleague.sweep(&["apply", "sweep.toml"]).exits(1).says("cannot read the launch `brave-otter`");
    assert_eq!(fake.jobs().len(), 1);
}
