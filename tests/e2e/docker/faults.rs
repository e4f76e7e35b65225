//! What `status` says when an image, a container, the supervisor or the engine fails.

use rustix::process::Signal;
use serde_json::json;

use super::Machine;
use crate::engine::Engine;
use crate::scripted::ID;
use crate::support::{assert_contains, eventually};

on_both_engines!(
    a_container_that_cannot_start_says_why,
    a_container_that_is_killed_or_out_of_memory_fails_only_what_was_unfinished,
    containers_outlive_the_supervisor_and_lose_no_line,
);

fn a_container_that_cannot_start_says_why(engine: Engine) {
    engine.import("localhost/no-shell:1", &["sh"], &[]);
    engine.import("localhost/deaf:1", &[], &[r#"ENTRYPOINT ["/bin/true"]"#]);
    let machine = Machine::new(engine);
    let images =
        ["missing", "no-shell", "deaf"].map(|name| format!("{{ set.x = '{name}', image = 'localhost/{name}:1' }}"));
    machine.script("", &format!("container.keep_entrypoint = true\noverrides = [{}]", images.join(", ")));
    machine
        .sweep(&["apply", "sweep.toml", "--set", "container.pull=never"])
        .exits(1)
        .says("has no image localhost/missing:1");
    machine.apply_and_wait().exits(3).says("3 failed");
    let (reasons, remedies) = (machine.of_runs(ID, "reason"), machine.of_runs(ID, "remedy"));
    let expected = [
        ("its container could not start: ", "check the image's name"),
        ("its container could not start: ", "needs a POSIX shell"),
        ("ended with exit code 0 before the run started", "a kept entrypoint must run its arguments"),
    ];
    for (run, (reason, remedy)) in expected.into_iter().enumerate() {
        assert_contains(&format!("{} {}", reasons[run], remedies[run]), reason);
        assert_contains(&format!("{} {}", reasons[run], remedies[run]), remedy);
    }
    machine.delete();
}

fn a_container_that_is_killed_or_out_of_memory_fails_only_what_was_unfinished(engine: Engine) {
    let machine = Machine::new(engine);
    let script = "case $i in 1) await never ;; 2) exec dd if=/dev/zero of=/dev/null bs=500M count=1 ;; esac";
    machine
        .script(script, "node_fraction = 0.5\nresources.memory = '50Mi'\ngrid.x = [0, 1, 2]\nrefill = false")
        .start();
    machine.await_states(ID, json!(["succeeded", "running", "queued"]));
    machine.engine.run(&["kill", &machine.only_container()]).success();
    machine.sweep(&["wait", ID]).exits(3);
    assert_eq!(machine.of_runs(ID, "state"), json!(["succeeded", "failed", "failed"]));
    assert_eq!(
        machine.of_runs(ID, "reason"),
        json!([null, "its container was killed", "its container ran out of memory (OOMKilled)"])
    );
}

fn containers_outlive_the_supervisor_and_lose_no_line(engine: Engine) {
    let machine = Machine::new(engine);
    let script = "echo before; await go; seq 3000; [ $i = 0 ] || await never";
    machine.script(script, "node_fraction = 0.5\ngrid.x = [0, 1, 2]\nrefill = false").start();
    ["0", "1"].into_iter().for_each(|run| machine.await_log(run, "before"));
    machine.signal_noted("../home/supervisor", Signal::KILL);
    machine.await_states(ID, json!(["running", "running", "cancelled"]));
    machine.write("go", "").await_states(ID, json!(["succeeded", "running", "cancelled"]));
    let numbers: String = (1..=3000).map(|number| format!("{number}\n")).collect();
    assert_eq!(machine.logs_of(&["0"]), format!("before\n{numbers}"));
    machine.sweep(&["cancel", ID]).success().says("1 succeeded, 2 cancelled");
    assert_eq!(machine.engine.containers(), Vec::<String>::new());
}

#[test]
#[ignore = "needs podman and the docker client"]
fn while_the_engine_is_down_runs_are_unknown_and_afterwards_they_are_known_again() {
    let mut machine = Machine::new(Engine::docker());
    machine.script("echo before; await go; echo after; touch /project/done", "");
    machine.engine.stop_service();
    machine.apply_and_wait().exits(1).says("does not answer");
    machine.engine.start_service();
    machine.start();
    machine.await_log("0", "before");

    machine.engine.stop_service();
    machine.await_states(ID, json!(["unknown"]));
    machine.sweep(&["status", ID]).success().says("does not answer");
    machine.write("go", "");
    eventually("the run has ended", || machine.has("done"));
    machine.engine.start_service();
    machine.sweep(&["wait", ID]).success();
    assert_eq!(machine.logs_of(&["0"]), "before\nafter\n");
}

#[test]
#[ignore = "needs podman and the docker client"]
fn what_cannot_be_seen_is_not_deleted_and_what_was_removed_unseen_is_unknown() {
    let mut machine = Machine::new(Engine::docker());
    machine.script("trap '' TERM; echo before; await never", "grace = '1h'").start();
    machine.await_log("0", "before");
    machine.signal_noted("../home/supervisor", Signal::KILL);
    machine.engine.stop_service();
    machine.sweep(&["delete", ID]).exits(1).says("does not answer");
    machine.engine.run(&["rm", "--force", "--time=0", &machine.only_container()]).success();
    machine.engine.start_service();
    assert_eq!(machine.of_runs(ID, "reason"), json!(["its container was removed, and no outcome was seen"]));
    machine.delete();
}

#[test]
#[ignore = "needs podman"]
fn delete_ends_an_entrypoint_that_never_starts_the_runner() {
    let machine = Machine::new(Engine::podman());
    let entrypoint = r#"ENTRYPOINT ["/bin/sh", "-c", "trap exit TERM; touch /project/entered; sleep 9999 & wait"]"#;
    machine.engine.import("localhost/stuck:1", &[], &[entrypoint]);
    machine.script("", "image = 'localhost/stuck:1'\ncontainer.keep_entrypoint = true").start();
    eventually("the entrypoint runs", || machine.has("entered"));
    assert_eq!(machine.of_runs(ID, "state"), json!(["starting"]));
    machine.delete();
}
