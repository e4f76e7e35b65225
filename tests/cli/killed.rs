//! What becomes of a launch on this machine when `apply`, its supervisor or its runner is killed.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process};
use serde_json::json;

use crate::scripted::{ID, scripted};
use crate::support::{Sandbox, assert_contains, eventually};

/// Notes the runner and the supervisor, which is its parent.
const NOTES_PARENTS: &str = "setup = ['echo $$ >runner', 'echo $PPID >supervisor']";

/// The first launch's run goes on until `go`. A run of any other launch fails if it starts before that.
const HOLDS_UNTIL_GO: &str = "if [ $SWEEP_LAUNCH_ID = other ]; then [ -e go ]; else note run $$; await go; fi";

/// An engine with one container, which runs until there is a file `go`. It does not answer while there is one `down`.
const ENGINE: &str = r#"#!/bin/sh
[ ! -e down ] || exit 1
case $1 in
  info) echo '{}' ;;
  start) echo $PPID >supervisor; echo >run; until [ -e go ] || [ ! -e run.sh ]; do sleep 0.05; done ;;
  container) [ -e go ] && status=exited || status=running; echo "{\"Status\": \"$status\", \"ExitCode\": 137}" ;;
esac
"#;

#[derive(Clone, Copy)]
enum Victim {
    Runner,
    /// The runner and all its subshells, which leaves nothing to write a record.
    RunnersGroup,
}

fn noted_pid(sandbox: &Sandbox, name: &str) -> Pid {
    Pid::from_raw(sandbox.await_note(name).parse().unwrap()).unwrap()
}

fn kill_supervisor(sandbox: &Sandbox) {
    sandbox.signal_noted("supervisor", Signal::KILL);
    sandbox.await_end_of("supervisor");
}

fn kill_supervisor_and(sandbox: &Sandbox, victim: Victim) {
    kill_supervisor(sandbox);
    match victim {
        Victim::Runner => sandbox.signal_noted("runner", Signal::KILL),
        Victim::RunnersGroup => kill_process_group(noted_pid(sandbox, "runner"), Signal::KILL).unwrap(),
    }
    sandbox.await_end_of("runner");
}

fn in_first_batch(name: &str) -> String {
    format!("../state/local/{ID}/round-0/{name}")
}

/// Nothing shows that a process has decided to wait, so one that is wrong gets some time to act.
fn give_time_to_go_wrong() {
    std::thread::sleep(Duration::from_millis(500));
}

/// Starts the launch `other`, and checks that its run does not start before `go`.
#[track_caller]
fn assert_other_waits_until_go(sandbox: &Sandbox, set: &str) {
    sandbox.sweep(&["apply", "sweep.toml", "--launch-id", "other", "--set", set]).success();
    give_time_to_go_wrong();
    assert_eq!(sandbox.of_runs("other", "state"), json!(["queued"]));
    sandbox.write("go", "").sweep(&["wait", "other"]).success();
}

#[test]
fn an_apply_that_was_killed_at_any_step_completes_when_it_is_repeated() {
    for written in ["", "containers", "lock", "supervisor.log"] {
        let sandbox = scripted("echo ran >>tries", "");
        let mut apply = sandbox.spawn(&["apply", "sweep.toml", "--launch-id", ID]);
        while !sandbox.has(&in_first_batch(written)) && apply.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        apply.kill().unwrap();
        apply.wait().unwrap();
        eventually("no supervisor is about to commit the batch", || {
            let is_held = File::open(sandbox.path(&in_first_batch("lock"))).is_ok_and(|lock| lock.try_lock().is_err());
            !is_held || sandbox.has(&in_first_batch("launch.json"))
        });
        sandbox.apply_and_wait().success();
        assert_eq!(sandbox.read("tries"), "ran\n", "killed after `{written}`");
    }
}

#[test]
fn a_batch_that_is_not_committed_is_not_shown_and_is_wiped_only_when_its_supervisor_is_gone() {
    let sandbox = scripted("", "");
    sandbox.write(&in_first_batch("pending.json"), "{}");
    let lock = File::create(sandbox.path(&in_first_batch("lock"))).unwrap();
    lock.lock().unwrap();
    assert_eq!(sandbox.sweep(&["list", "--target", "local", "-o", "json"]).success().json(), json!([]));
    let apply = sandbox.spawn(&["apply", "sweep.toml", "--launch-id", ID, "--wait"]);
    eventually("apply is submitting", || sandbox.has("../state/local/.submitting"));
    give_time_to_go_wrong();
    assert_eq!(sandbox.read(&in_first_batch("pending.json")), "{}");
    drop(lock);
    sandbox.finish(apply).success().says("1 succeeded");
}

#[test]
fn a_gpu_stays_held_while_its_run_lives_and_only_a_record_makes_that_run_a_success() {
    for victim in [Victim::Runner, Victim::RunnersGroup] {
        let rest = format!("resources.gpu = 1\n{NOTES_PARENTS}");
        let sandbox = scripted(HOLDS_UNTIL_GO, &rest).env("CUDA_VISIBLE_DEVICES", "5");
        sandbox.start().await_note("run");
        kill_supervisor_and(&sandbox, victim);
        assert_eq!(sandbox.of_runs(ID, "state"), json!(["running"]));
        assert_other_waits_until_go(&sandbox, "name=u");
        assert_eq!(sandbox.of_runs(ID, "state"), json!(["unknown"]));
    }
}

#[test]
fn a_container_without_a_supervisor_still_counts_against_max_parallel() {
    let sandbox = scripted(HOLDS_UNTIL_GO, &format!("grid.x = [0]\n{NOTES_PARENTS}"));
    sandbox.start().await_note("run");
    kill_supervisor(&sandbox);
    assert_other_waits_until_go(&sandbox, "grid.x=[1]");
}

#[test]
fn a_docker_container_keeps_its_gpu_without_a_supervisor_also_while_it_cannot_be_seen() {
    let rest = "image = 'a:1'\nresources.gpu = 1\ndocker.engine = './engine'";
    let sandbox = scripted(HOLDS_UNTIL_GO, rest).env("CUDA_VISIBLE_DEVICES", "5");
    sandbox.write("engine", ENGINE);
    fs::set_permissions(sandbox.path("engine"), fs::Permissions::from_mode(0o755)).unwrap();
    sandbox.sweep(&["apply", "sweep.toml", "--launch-id", ID, "--target", "docker"]).success();
    sandbox.await_note("run");
    kill_supervisor(&sandbox);

    sandbox.write("down", "").sweep(&["apply", "sweep.toml", "--launch-id", "other", "--set", "name=u"]).success();
    give_time_to_go_wrong();
    assert_eq!(sandbox.of_runs("other", "state"), json!(["queued"]));
    fs::remove_file(sandbox.path("down")).unwrap();
    // A container that was alive is looked at again only after a second.
    (0..3).for_each(|_| give_time_to_go_wrong());
    assert_eq!(sandbox.of_runs("other", "state"), json!(["queued"]));
    sandbox.write("go", "").sweep(&["wait", "other"]).success();
}

#[test]
fn delete_kills_an_orphaned_run_that_ignores_term() {
    for victim in [Victim::Runner, Victim::RunnersGroup] {
        let sandbox = scripted("trap '' TERM; note run $$; await never", &format!("grace = '1s'\n{NOTES_PARENTS}"));
        sandbox.start().await_note("run");
        kill_supervisor_and(&sandbox, victim);
        sandbox.sweep(&["delete", ID]).success();
        sandbox.await_end_of("run");
        assert_eq!(sandbox.of_runs(ID, "state"), json!(["cancelled"]));
    }
}

#[test]
fn cancel_stops_one_orphaned_run_or_all_and_an_exit_with_zero_is_no_success() {
    for victim in [Victim::Runner, Victim::RunnersGroup] {
        // The shell reports a child that a signal ended, and its pipe may have no reader.
        let script = "exec >/dev/null 2>&1; trap 'note saved$i; exit 0' TERM; note run$i $$; await never";
        let sandbox = scripted(script, &format!("node_fraction = 0.5\nretries = 1\ngrid.x = [0, 1]\n{NOTES_PARENTS}"));
        sandbox.start().await_note("run0");
        sandbox.await_note("run1");
        kill_supervisor_and(&sandbox, victim);
        sandbox.sweep(&["cancel", ID, "0"]).success();
        sandbox.await_end_of("run0");
        assert!(sandbox.has("saved0") && test_kill_process(noted_pid(&sandbox, "run1")).is_ok());
        sandbox.await_states(ID, json!(["cancelled", "running"]));
        sandbox.sweep(&["cancel", ID]).success().says("2 cancelled");
        assert!(sandbox.has("saved1"));
    }
}

#[test]
fn a_setup_that_has_lost_its_runner_is_ended() {
    let setup = "setup = ['echo $$ >runner', 'echo $PPID >supervisor', 'sh run.sh']";
    let sandbox = scripted("trap '' TERM; note setup $$; await never", &format!("grace = '1h'\n{setup}"));
    sandbox.start().await_note("setup");
    kill_supervisor_and(&sandbox, Victim::Runner);
    sandbox.sweep(&["wait", ID]).exits(3).says("its runner ended before it started");
    sandbox.await_end_of("setup");
}

#[test]
fn what_setup_left_in_the_background_ends_with_the_last_orphaned_run() {
    let script = "if [ -n \"$1\" ]; then note daemon $$; await never; fi; note run $$; await go; echo done";
    let sandbox = scripted(script, "setup = ['echo $$ >runner', 'echo $PPID >supervisor', 'sh run.sh daemon &']");
    sandbox.start().await_note("run");
    kill_supervisor_and(&sandbox, Victim::Runner);
    sandbox.write("go", "").sweep(&["wait", ID]).exits(3).says("1 unknown");
    assert_contains(&sandbox.logs_of(&["0"]), "done\n");
    sandbox.await_end_of("daemon");
}

#[test]
fn a_process_that_has_the_id_of_a_dead_run_or_runner_is_left_alone() {
    let sandbox = scripted("note run $$; await never", NOTES_PARENTS);
    sandbox.start().await_note("run");
    kill_supervisor_and(&sandbox, Victim::RunnersGroup);
    let mut stranger = sandbox.program("sh");
    let stranger = stranger.args(["-c", "until [ -e go ] || [ ! -e run.sh ]; do sleep 0.05; done"]).process_group(0);
    let stranger = stranger.spawn().unwrap();
    kill_process_group(noted_pid(&sandbox, "run"), Signal::KILL).unwrap();
    for file in ["0/0.pid", "0/runner"] {
        sandbox.write(&in_first_batch(file), format!("{} 0\n", stranger.id()));
    }
    sandbox.sweep(&["delete", ID]).success();
    sandbox.write("go", "").finish(stranger).success();
    assert_eq!(sandbox.of_runs(ID, "state"), json!(["unknown"]));
}

#[test]
fn a_run_that_has_closed_all_its_files_still_ends_with_its_runner() {
    let sandbox = scripted("exec >/dev/null 2>&1 7<&-; note run $$; await never", NOTES_PARENTS);
    sandbox.start().await_note("run");
    sandbox.signal_noted("runner", Signal::KILL);
    sandbox.await_end_of("run");
}
